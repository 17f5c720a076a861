// Shows one of a video's frames at a time. Without scripts, all of them stay on the page.
const timeline = document.getElementById("timeline");
const slider = timeline.querySelector("input");
const figures = [...document.querySelectorAll("figure[data-state]")];

function show() {
  const apart = (figure) => Math.abs(figure.dataset.state - slider.value);
  const nearest = figures.reduce((best, figure) => (apart(figure) < apart(best) ? figure : best));
  for (const figure of figures) figure.hidden = figure !== nearest;
  timeline.querySelector("output").value = nearest.dataset.state;
  for (const cursor of timeline.querySelectorAll("line")) {
    cursor.setAttribute("transform", `translate(${(100 * nearest.dataset.state) / slider.max})`);
  }
}

slider.addEventListener("input", show);
show();
