"""Dates with words in them, respelled so that pandas can guess their layout."""

import functools
import re

import pandas as pd

LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs sk hu ro hr sl tr el ru uk bg id"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WORD = r"[^\W\d_]{2,}"
ALSO_KNOWN = dict.fromkeys(("st", "nd", "rd", "th", "er", "of", "at", "de", "del", "um", "le", "tues", "thurs"), "")
ALSO_KNOWN |= {"sept": "Sep", "mrz": "Mar"}
# The commonest words decide the language. If English knows this share of them, no other is tried.
MOST_WORDS, ENGLISH_SHARE = 200, 0.95


def in_english(dates: pd.Series) -> pd.Series:
    """Abbreviate months in English and drop weekdays, from whichever language knows most of the dates' words."""
    dates = dates.str.replace(r"\s*[年月년월]\s*", "-", regex=True).str.replace(r"[日일].*|-$|\(.\)", "", regex=True)
    counts = dates.astype(object).str.casefold().str.findall(WORD).explode().value_counts()[:MOST_WORDS]
    if counts.empty:
        return dates
    vocabulary = _vocabulary("en")
    if counts[counts.index.isin(vocabulary)].sum() < ENGLISH_SHARE * counts.sum():
        vocabulary = max(map(_vocabulary, LANGUAGES.split()), key=lambda known: counts[counts.index.isin(known)].sum())

    def respelled(date: str) -> str:
        words = [vocabulary.get(word.casefold(), word) for word in re.findall(WORD, date)]
        if not words:
            return date
        # Where Tuesday is spelled like March, it comes before the month.
        months = [place for place, word in enumerate(words) if word in MONTHS]
        kept = iter("" if place in months[:-1] else word for place, word in enumerate(words))
        date = re.sub(WORD, lambda _: f" {next(kept)} ", date)
        return re.sub(r"[\s.,/'-]+", " ", date).strip() if months else date.strip(" .,")

    return dates.map(respelled)


@functools.cache
def _vocabulary(language: str) -> dict[str, str]:
    from babel import dates

    known = dict(ALSO_KNOWN)
    for names, meanings in ((dates.get_day_names, [""] * 7), (dates.get_month_names, ["", *MONTHS])):
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in names(width, context, language).items():
                    known[name.casefold().rstrip(".")] = meanings[number]
                    if meanings[number] and width == "abbreviated":
                        known.setdefault(name.casefold()[:3], meanings[number])
    return known
