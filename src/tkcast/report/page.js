"use strict";
const AXIS = { gridcolor: "#e9edf1", zerolinecolor: "#c9d0d8", automargin: true, title: { standoff: 8 } };
const LOOK = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#22282f" },
  margin: { l: 10, r: 10, t: 30, b: 10 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  hovermode: "x unified",
  xaxis: AXIS,
  yaxis: AXIS,
};
const CONFIG = {
  responsive: true,
  displaylogo: false,
  typesetMath: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};
const FIRST_SHOWN = 336;
const BAND = { fill: "toself", fillcolor: "rgba(31,102,193,0.2)", hoverinfo: "skip" };

// Where times are numbered steps, step n stands as the n-th day of 1970.
function inSteps(data, layout) {
  const step = (time) => Date.parse(`${time.slice(0, 10)}T00:00Z`) / 864e5;
  const xaxis = { ...layout.xaxis, type: "linear", range: layout.xaxis.range?.map(step) };
  return [data.map((trace) => ({ ...trace, x: trace.x.map(step) })), { ...layout, xaxis }];
}

async function draw(chart, data, layout) {
  if ("numbered" in document.body.dataset && layout.xaxis?.type === "date") [data, layout] = inSteps(data, layout);
  layout = { template: { layout: LOOK }, height: 290, ...layout };
  chart.style.height = `${layout.height}px`;
  await Plotly.react(chart, data, layout, CONFIG);
  chart.dataset.drawn = "true";
}

// A closed shape for each unbroken stretch of a band. Plotly would fill between two lines across their breaks.
function outlines(x, low, high) {
  const stretches = [[]];
  low.forEach((value, place) => (value === null ? stretches.push([]) : stretches.at(-1).push(place)));
  const along = (places, edge) => places.map((place) => [x[place], edge[place]]);
  const points = stretches.flatMap((own) => [...along(own, high), ...along(own, low).reverse(), [x[0], null]]);
  return { x: points.map(([time]) => time), y: points.map(([, value]) => value) };
}

function explore(figure, allSeries) {
  const choice = figure.querySelector("select");
  function show(range) {
    const series = allSeries[choice.selectedIndex];
    let seconds = 0;
    // Written as UTC, which leaves the wall clock as it is in whichever zone the page is read.
    const x = series.seconds.map((step) => new Date(1000 * (seconds += step)).toISOString().slice(0, -1));
    const line = (name, y, style, more) => ({ name, x, y, mode: "lines", line: style, ...more });
    const data = [
      line("80% band", null, { width: 0 }, { ...outlines(x, series.low, series.high), ...BAND }),
      line("upper edge", series.high, { width: 0 }, { showlegend: false }),
      line("lower edge", series.low, { width: 0 }, { showlegend: false }),
      line("forecast", series.forecast, { color: "#1f66c1", width: 1.8 }),
      line("actual", series.actual, { color: "#22282f", width: 1.3 }),
    ];
    range ??= [x[Math.max(x.length - FIRST_SHOWN, 0)], x[x.length - 1]];
    const xaxis = { type: "date", range, rangeslider: { thickness: 0.12 } };
    const yaxis = { title: { text: series.label }, fixedrange: false };
    return draw(figure.querySelector(".chart"), data, { height: 420, xaxis, yaxis });
  }
  choice.addEventListener("change", () => show());
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => {
      const [place, ...range] = JSON.parse(button.dataset.zoom);
      choice.selectedIndex = place;
      show(range);
      figure.scrollIntoView({ block: "center" });
    });
  }
  show();
}

for (const figure of document.querySelectorAll("figure")) {
  const content = JSON.parse(figure.querySelector("script").textContent);
  if (figure.id === "explorer") explore(figure, content);
  else draw(figure.querySelector(".chart"), content.data, content.layout);
}
