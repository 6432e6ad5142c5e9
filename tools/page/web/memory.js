// Working memory over the run: the chart, the strip under the graph, and the sheet.

/** Steps run across and bytes up, and the drawing stretches to whatever room it has. */
class MemoryChart {
  constructor(onPick) {
    const { steps, peak } = model.memory;
    const heights = steps.map((node, i) => `V${(100 - (100 * node.alive) / (peak || 1)).toFixed(2)}H${i + 1}`);
    this.cursor = html("i", { class: "cursor", hidden: "" });
    this.readout = html("span", { class: "readout" });
    const nodeAt = ({ clientX }) => {
      const { left, width } = this.element.getBoundingClientRect();
      return steps[Math.floor(((clientX - left) / width) * steps.length)];
    };
    this.element = html("div", {
      class: "chart",
      pointermove: (event) => this.point(nodeAt(event)),
      pointerleave: () => this.point(this.chosen),
      click: (event) => nodeAt(event) && onPick(nodeAt(event)),
    }, svg("svg", { viewBox: `0 0 ${steps.length || 1} 100`, preserveAspectRatio: "none" },
      svg("path", { d: `M0 100${heights.join("")}V100` })), this.cursor);
  }

  choose(node) {
    this.point((this.chosen = node));
  }

  point(node) {
    this.cursor.hidden = !node;
    this.readout.textContent = "";
    if (!node) return;
    this.cursor.style.left = `${(100 * (node.step + 0.5)) / model.memory.steps.length}%`;
    this.readout.textContent = `${bytesText(node.alive)} at ${node.operator} ${shortened(node.name, 50)}`;
  }
}

function peakText() {
  const { planned, peak } = model.memory;
  return planned !== null ? bytesText(planned) : `at least ${bytesText(peak)}`;
}

function exampleText(most = Infinity) {
  const sizes = model.memory.example_sizes;
  return sizes.slice(0, most).join(", ") + (sizes.length > most ? ", …" : "");
}

function memoryStrip(chart) {
  const sizes = exampleText() ? ` for ${exampleText(4)}` : "";
  const caption = html("span", {}, html("b", {}, "Working memory"), ` peaks at ${peakText()}${sizes}`);
  return [html("div", { class: "caption" }, caption, chart.readout), chart.element];
}

function memoryNotes() {
  const { planned, scope, unsized, failure } = model.memory;
  const how = model.conversion ? "sets them" : "chooses others";
  return [
    exampleText() && ["For the example sizes ", code(exampleText()), ". ", code("--dim"), " or ", code("--shape"), ` ${how}.`],
    failure && `A node cannot take these sizes: ${failure}`,
    unsized > 0 && `Left out: ${countText(unsized, "tensor")} whose size only a run can tell.`,
    model.subgraphs.length > 1 && "Both branches of an if are shown, one after the other, and one iteration of a loop.",
    planned !== null ? `A session runs under a cap of ${bytesText(planned)}${scope}.` : `The working memory ${scope}.`,
    "The chart shows tensors alone, without gaps, rounding and the kernels' scratch memory. Inputs and weights never count.",
  ].filter(Boolean).map((text) => note(text));
}

function aliveAt(node) {
  const tensors = model.memory.tensors
    .filter(({ first, last }) => first <= node.step && node.step <= last)
    .sort((a, b) => b.bytes - a.bytes);
  const columns = [["Made by"], ["Type"], ["Steps", "number"], ["Bytes", "number"], ["", "share"]];
  return [
    html("h2", {}, `${bytesText(node.alive)} at step ${node.step + 1}`),
    html("p", {}, nodeLink(node)),
    table(columns, tensors, ({ value, bytes, first, last }) => [
      nodeLink(value.producer),
      code(value.example ?? value.type),
      `${first + 1}–${last + 1}`,
      bytesText(bytes),
      bar(bytes / node.alive),
    ]),
  ];
}

function memorySheet() {
  const { steps, peak, peakNode } = model.memory;
  const details = html("div", { class: "card", id: "alive" });
  const chart = new MemoryChart(pick);
  function pick(node) {
    chart.choose(node);
    fill(details, aliveAt(node));
  }
  if (peakNode) pick(peakNode);
  const scale = [1, 0.5, 0].map((share) => html("span", {}, bytesText(Math.round(peak * share))));
  return [
    card(`Working memory peaks at ${peakText()}`,
      html("div", { class: "plot" }, html("div", { class: "scale" }, scale), chart.element),
      html("div", { class: "caption" }, `${countText(steps.length, "step")}; click one for its tensors`, chart.readout),
      memoryNotes()),
    peakNode ? details : null,
  ];
}
