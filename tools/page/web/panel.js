// The panel beside the graph: the model, one node, one value, or what a search has found.

const PANEL_BATCH = 30;

function section(title, items, describe, batch = PANEL_BATCH) {
  if (items.length === 0) return null;
  const list = html("ul");
  const more = inBatches(list, items, (item) => html("li", {}, describe(item)), batch);
  return [html("h3", {}, title), list, more];
}

const fact = ([name, value]) => html("div", { class: "fact" }, html("span", {}, name), code(value));
const chip = (node) => html("span", { class: `chip ${node.family}` }, node.operator);
const nodeLink = (node) => link(() => goTo(node), chip(node), node.name);

function valueName(value) {
  if (value.name !== undefined) return value.name;
  if (isConstant(value)) return "constant";
  return value.producer ? `from ${value.producer.operator}` : "argument";
}

function valueEntry(value, target = value) {
  if (!value) return note("left out");
  const isSmall = isConstant(value) && !value.elements.endsWith("...");
  const stored = isSmall ? `= ${value.elements}` : `${value.encoding}, ${bytesText(value.bytes)}`;
  return [
    link(() => goTo(target), valueName(value)),
    html("div", {}, code(value.type), isConstant(value) ? html("small", {}, stored) : null),
    value.example ? html("small", {}, `${value.example} at the example sizes`) : null,
  ];
}

function modelPanel() {
  const [main] = model.subgraphs;
  const port = (values) => ([i, { name, type }]) =>
    [link(() => goTo(values[i] ?? null), name), html("div", {}, code(type))];
  const opsets = model.conversion?.opsets ?? [];
  return [
    html("h2", {}, "Model"),
    note("Click a node for its details, and a group to unfold it. Drag to move; Ctrl and the wheel zoom."),
    section("Warnings", model.conversion?.warnings ?? [], (text) => text),
    costliestSection(),
    section("Inputs", [...model.inputs.entries()], port(main.arguments), 6),
    section("Outputs", [...model.outputs.entries()], port(main.results), 6),
    section("Conversion", [
      ["pith", model.version],
      ["flags", shortened(model.flags, 300)],
      ...opsets.map(([domain, version]) => [domain, `opset ${version}`]),
    ], fact),
    section("Metadata", model.metadata.map(([key, text]) => [key, shortened(text, 300)]), fact),
  ];
}

function nodePanel(node) {
  const readers = [...new Set(node.results.flatMap((value) => value.readers))];
  return [
    html("h2", {}, chip(node), node.name),
    section("Came from", node.origins, code, 4),
    causesSection(node),
    section("Operands", node.operands, (value) => valueEntry(value, value?.producer)),
    section("Results", node.results, (value) => valueEntry(value)),
    section("Attributes", node.attributes.map(([key, text]) => [key, shortened(text, 300)]), fact),
    section("Read by", readers, nodeLink),
    section("Working memory", [["while it runs", bytesText(node.alive)]], fact),
  ];
}

function valuePanel(value) {
  const facts = [["type", value.type]];
  if (value.example) facts.push(["at the example sizes", value.example]);
  if (isConstant(value)) {
    facts.push(["stored as", value.encoding], ["size", bytesText(value.bytes)]);
    facts.push(["elements", value.elements]);
  }
  return [
    html("h2", {}, valueName(value)),
    section(isConstant(value) ? "Constant" : "Value", facts, fact),
    section("Made by", value.producer ? [value.producer] : [], nodeLink),
    section("Read by", value.readers, nodeLink),
  ];
}

/** The inputs and nodes that have every word of the query in some name or type. */
function search(query) {
  const textOf = (subject) => {
    const values = subject.operator
      ? [...subject.results, ...subject.operands.filter((value) => value && isConstant(value))]
      : [subject];
    const words = values.flatMap((value) => [value.name, value.type, value.encoding]);
    return [subject.operator, subject.origins, subject.attributes, words].flat(2).join("\n").toLowerCase();
  };
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const found = [...model.subgraphs[0].arguments, ...model.nodes].filter((subject) =>
    words.every((word) => (subject.searchText ??= textOf(subject)).includes(word)));
  const isNamed = (subject) => Number(words.includes(subject.operator));
  return found.sort((a, b) => isNamed(b) - isNamed(a));
}

function searchPanel(found) {
  const entry = (subject) => (subject.operator ? nodeLink(subject) : valueEntry(subject));
  return [
    html("h2", {}, `${numberText(found.length)} found`),
    found.length > 0 ? note("Enter goes to the next one.") : null,
    section("Matches", found, entry, 100),
  ];
}
