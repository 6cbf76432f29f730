"""What became of a run's model."""

from dataclasses import dataclass

from tkcast.upkeep.decision import Decision


@dataclass(frozen=True)
class Registration:
    run_id: str
    experiment_id: str
    name: str
    version: int
    is_new: bool
    champion: int | None
    decision: Decision | None
    """None if the model had been judged before, or is an experiment."""
    experiment: list[str]
    """The keys in which its job differs from that of params.yaml. Such a model is not put to the gate."""
    keeper: str | None
    """Why this workspace may not move the champion, if it may not."""
    results: str
    """Its errors and its contenders, in Markdown."""

    def describe(self) -> str:
        model = f"version {self.version} of {self.name}"
        if self.experiment:
            outcome = f"the champion stays version {self.champion}"
            outcome = outcome if self.champion else "there is no champion yet"
            return (
                f"This is {model}. It is an experiment, since it differs from params.yaml in "
                f"{', '.join(self.experiment)}, so {outcome}. "
                "`--model latest` uses it; edit params.yaml to change the job."
            )
        if self.keeper:
            return f"This is {model}. It is not put to the gate, since {self.keeper}"
        if self.decision:
            return f"{'Registered' if self.is_new else 'This is'} {model}. {self.decision.describe()}"
        promoted = self.champion == self.version
        champion = "It is the champion" if promoted else f"The champion is version {self.champion}"
        return f"Nothing new: this model is already {model}. {champion}."
