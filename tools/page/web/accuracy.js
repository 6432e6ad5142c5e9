// Which layers and weight tensors cost the accuracy: a sheet, and marks on the graph.

/** A smaller share gets no mark on the graph. */
const LEAST_MARKED_SHARE = 0.005;

const percentText = (share) => shareText(share, 1);

function causesCard(title, heading, causes) {
  if (causes.length === 0) return null;
  const hasSensitivity = causes.some((cause) => cause.sensitivity !== null);
  const columns = [[heading], ["Precision", "whole"], ["Of the error", "number"], ["", "share"]];
  if (hasSensitivity) columns.push(["With all at their narrowest", "number"]);
  const most = causes[0].share || 1;
  return card(title, table(columns, causes, ({ name, node, precision, share, sensitivity }) => [
    node ? link(() => goTo(node), chip(node), name) : name,
    code(precision),
    percentText(share),
    bar(share / most, "error"),
    ...(hasSensitivity ? [sensitivity === null ? "" : percentText(sensitivity)] : []),
  ], 20));
}

function accuracySheet() {
  const { cosine, layers, weights } = model.accuracy;
  return [
    card(`The worst cosine on the samples is ${cosine.toFixed(5)}`,
      note("The shares are of the outputs' squared error, and are estimates. The graph marks them too.")),
    causesCard("Layers, the costliest first", "Layer", layers),
    causesCard("Weight tensors, the costliest first", "Tensor", weights),
  ];
}

function causesSection(node) {
  return section("Accuracy", node.causes, ({ name, precision, share, isWeight }) =>
    fact([isWeight ? name : "arithmetic", `${precision}, ${percentText(share)} of the error`]));
}

function costliestSection() {
  const nodes = model.nodes.filter((node) => node.error >= LEAST_MARKED_SHARE);
  return section("Cost the most accuracy", nodes.sort((a, b) => b.error - a.error), (node) =>
    [nodeLink(node), " ", html("small", {}, percentText(node.error))], 5);
}

/** A badge on the item's top edge. A folded item shows the sum of all that it hides. */
function drawError(item) {
  if (item.open || !(item.error >= LEAST_MARKED_SHARE)) return null;
  const text = percentText(item.error);
  const width = text.length * DETAIL_LETTER + 10;
  const strength = Math.min(1, item.error / model.worstError);
  return svg(
    "g",
    { class: "error", transform: `translate(${item.width - width - 6} -8)` },
    svg("rect", { width, height: 15, rx: 7, style: { fill: errorColour(0.12 + 0.48 * strength) } }),
    svg("text", { x: 5, y: 11.5 }, text),
  );
}

const errorColour = (strength) => `color-mix(in srgb, var(--error) ${100 * strength}%, var(--surface))`;
