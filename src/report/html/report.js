// Draws each run as a sequence diagram that can be stepped through. Users' text is only ever set as text.
"use strict";

/**
 * @typedef {{state: string, offers: string[], source: string, line: string}} Place
 * @typedef {{number: number, event: string, hidden: boolean, chased: boolean, repeats: boolean, parties: [number, number][]}} Step
 *   Each party is a component and its new place. A chased step has the number of the step that it follows.
 * @typedef {{name: string, start: number, end: number | null}} Component
 * @typedef {{components: Component[], steps: Step[], places: Place[], skipped: number, length: number, forbidden: string | null}} Run
 */

const MOST_ROWS = 18;
const MOST_LANES = 10;
const MOST_STATES = 60;
const ROW = 24;
const LETTER = 7.9;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLInputElement> | Partial<HTMLElement>} properties
 * @param {...(Node | string)} children
 */
function html(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.append(...children);
  return element;
}

/**
 * @param {string} text
 * @param {number} room In letters.
 * @param {Record<string, string | number>} attributes
 */
function caption(text, room, attributes) {
  const letters = [...text];
  const short = letters.length > room ? `${letters.slice(0, room - 1).join("")}…` : text;
  return svg("text", attributes, short, svg("title", {}, text));
}

/**
 * Only the steps around the current one are drawn, and only the components that take part in those.
 * @param {Run} run
 * @param {number[]} shown The positions of the steps that are not left out.
 * @param {number} cursor How many of those have been taken.
 * @param {(cursor: number) => void} go
 */
function diagram(run, shown, cursor, go) {
  const first = Math.max(0, Math.min(cursor - MOST_ROWS / 2, shown.length - MOST_ROWS));
  const rows = shown.slice(first, first + MOST_ROWS);
  const here = shown[cursor - 1] ?? 0;
  const nearest = [...rows].sort((a, b) => Math.abs(a - here) - Math.abs(b - here));
  const busy = new Set(nearest.flatMap((position) => run.steps[position].parties.map((party) => party[0])));
  const all = run.components.length <= MOST_LANES ? run.components.keys() : busy;
  const lanes = [...all].slice(0, MOST_LANES).sort((a, b) => a - b);

  /** @param {number} position */
  const title = (position) => {
    const { number, event, hidden, chased, repeats } = run.steps[position];
    const start = chased ? "chased" : `${number}${repeats ? "↻" : ""}`;
    return `${start} ${hidden && event !== "τ" ? `τ (${event})` : event}`;
  };
  const ending = run.forbidden !== null && first + rows.length === shown.length ? [`✗ ${run.forbidden}`] : [];
  const room = Math.min(36, Math.max(8, ...[...rows.map(title), ...ending].map((text) => text.length)));
  const laneRoom = Math.min(16, Math.max(6, ...lanes.map((lane) => run.components[lane].name.length)));
  /** @param {number} lane */
  const x = (lane) => (room + 2 + (lanes.indexOf(lane) + 0.5) * (laneRoom + 1)) * LETTER;
  const width = (room + 2 + lanes.length * (laneRoom + 1)) * LETTER;
  const height = (rows.length + ending.length + 1) * ROW + 6;

  const picture = svg("svg", { width, height, role: "img", "aria-label": "sequence diagram" });
  const heads = lanes.flatMap((lane) => [
    caption(run.components[lane].name, laneRoom, { x: x(lane), y: 15, "text-anchor": "middle" }),
    svg("line", { class: "lane", x1: x(lane), x2: x(lane), y1: ROW, y2: height }),
  ]);
  picture.append(...heads);
  rows.forEach((position, row) => {
    const [step, y, count] = [run.steps[position], (row + 1.5) * ROW, first + row + 1];
    const xs = step.parties.filter((party) => lanes.includes(party[0])).map((party) => x(party[0]));
    const kinds = ["step", step.hidden && "hidden", count === cursor && "current", count > cursor && "ahead"];
    const elsewhere = step.parties.length - xs.length;
    const group = svg(
      "g",
      { class: kinds.filter(Boolean).join(" ") },
      svg("rect", { class: "band", x: 0, y: y - ROW / 2, width, height: ROW }),
      caption(title(position), room, { x: 4, y: y + 4 }),
      ...(xs.length > 1 ? [svg("line", { class: "link", x1: Math.min(...xs), x2: Math.max(...xs), y1: y, y2: y })] : []),
      ...xs.map((cx) => svg("circle", { class: "link", cx, cy: y, r: 4 })),
      ...(elsewhere > 0 ? [svg("text", { x: width, y: y + 4, "text-anchor": "end" }, `+${elsewhere}`)] : []),
    );
    group.addEventListener("click", () => go(count));
    picture.append(group);
  });
  picture.append(...ending.map((text) => caption(text, room, { class: "forbidden", x: 4, y: height - 14 })));
  return picture;
}

/**
 * @param {Run} run
 * @param {number} taken How many steps, hidden ones included.
 * @param {number[]} movers
 * @param {string} filter
 */
function states(run, taken, movers, filter) {
  /** @type {(number | null)[]} */
  let places = run.components.map((component) => component.start);
  const lastMoved = run.components.map(() => -1);
  run.steps.slice(0, taken).forEach((step, position) => {
    for (const [component, place] of step.parties) {
      places[component] = place;
      lastMoved[component] = position;
    }
  });
  if (taken === run.steps.length) {
    places = run.components.map((component) => component.end);
  }
  const wanted = [...run.components.keys()].filter((component) => run.components[component].name.includes(filter));
  if (wanted.length > MOST_STATES) {
    wanted.sort((a, b) => lastMoved[b] - lastMoved[a]);
  }
  const rows = wanted.slice(0, MOST_STATES).map((component) => {
    const number = places[component];
    const place = number === null ? { state: "ended", offers: [], source: "", line: "" } : run.places[number];
    const more = place.offers.length > 17 ? `, and ${place.offers.length - 17} more` : "";
    return html(
      "tr",
      { className: movers.includes(component) ? "moved" : "" },
      html("td", {}, run.components[component].name),
      html("td", {}, place.state),
      html("td", {}, `{${place.offers.slice(0, 17).join(", ")}${more}}`),
      html("td", {}, html("small", {}, place.source), html("div", { title: place.line }, place.line)),
    );
  });
  const heads = ["Component", "State", "Ready for", "Source"].map((head) => html("th", {}, head));
  const note = wanted.length > MOST_STATES ? `The ${MOST_STATES} of ${wanted.length} components that moved last.` : "";
  return [html("small", {}, note), html("table", {}, html("tr", {}, ...heads), ...rows)];
}

/** @param {Element} holder */
function animate(holder) {
  /** @type {Run} */
  const run = JSON.parse(holder.textContent ?? "");
  const isHiddenLoop = run.steps.some((step) => step.repeats && step.hidden);
  const reveal = html("input", { type: "checkbox", checked: isHiddenLoop || run.steps.every((step) => step.hidden) });
  const slider = html("input", { type: "range", ariaLabel: "step" });
  const filter = html("input", { type: "search", placeholder: "Find a component", hidden: run.components.length <= MOST_LANES });
  const [counter, left, right] = [html("output", {}), html("div", { className: "diagram" }), html("div", { className: "states" })];
  /** @type {number[]} */
  let shown = [];
  let cursor = 0;

  /** @param {number} wanted */
  function go(wanted) {
    cursor = Math.max(0, Math.min(wanted, shown.length));
    const position = shown[cursor - 1] ?? -1;
    // Hidden steps that are left out happen just before the next visible one, or at the end.
    let taken = cursor === shown.length ? run.steps.length : position + 1;
    // Chased ones belong to the step before them.
    while (!reveal.checked && run.steps[taken]?.chased) {
      taken += 1;
    }
    slider.max = String(shown.length);
    slider.valueAsNumber = cursor;
    counter.textContent = `after step ${run.steps[taken - 1]?.number ?? run.skipped} of ${run.length}`;
    left.replaceChildren(diagram(run, shown, cursor, go));
    right.replaceChildren(...states(run, taken, run.steps[position]?.parties.map((party) => party[0]) ?? [], filter.value));
  }

  function choose() {
    const position = cursor === shown.length ? Infinity : (shown[cursor - 1] ?? -1);
    shown = [...run.steps.keys()].filter((each) => reveal.checked || !run.steps[each].hidden);
    go(shown.filter((each) => each <= position).length);
  }

  /** @type {[string, () => number][]} */
  const moves = [["Start", () => 0], ["Back", () => cursor - 1], ["Next", () => cursor + 1], ["End", () => Infinity]];
  const buttons = moves.map(([name, target]) => html("button", { onclick: () => go(target()) }, name));
  reveal.onchange = choose;
  slider.oninput = () => go(slider.valueAsNumber);
  filter.oninput = () => go(cursor);
  const toggle = html("label", { hidden: !run.steps.some((step) => step.hidden) }, reveal, " hidden events");
  holder.replaceChildren(
    html("div", { className: "controls" }, ...buttons, slider, counter, toggle, filter),
    html("div", { className: "panes" }, left, right),
  );
  choose();
}

document.querySelectorAll(".run").forEach(animate);
