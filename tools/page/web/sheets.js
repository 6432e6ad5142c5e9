// The sheets on where the file's bytes go, and on what the optimizer's rules did.

function bytesTable(heading, totals, describe = (key) => key) {
  const most = largest(totals, ([, bytes]) => bytes) || 1;
  const columns = [[heading], ["Bytes", "number"], ["Of file", "number"], ["", "share"]];
  return table(columns, totals, ([key, bytes]) =>
    [describe(key), bytesText(bytes), shareText(bytes, model.bytes), bar(bytes / most)], 8);
}

/** The first level of the names' paths that has more than a few scopes. */
function totalsByScope() {
  let totals = [];
  for (let depth = 1; depth <= 3; depth++) {
    const scopeOf = (node) => pathOf(node).slice(0, depth).join("/") || "(no scope)";
    totals = totalsBy(model.nodes.filter((node) => node.bytes > 0), scopeOf, (node) => node.bytes);
    if (totals.length > 3) break;
  }
  return totals;
}

function bytesSheet() {
  const { weights, bytes, graph_bytes: graphBytes } = model;
  const size = (weight) => weight.bytes;
  const weightBytes = sum(weights, size);
  const parts = [
    ["Weights and constants", weightBytes],
    ["Graph and metadata", graphBytes],
    ["Alignment and checksum", Math.max(0, bytes - weightBytes - graphBytes)],
  ];
  const byOperator = totalsBy(weights, (weight) => weight.readers[0]?.operator ?? "(none)", size);
  const byScope = totalsByScope();
  const columns = [["Read by"], ["Type"], ["Stored as"], ["Bytes", "number"], ["", "share"]];
  return [
    html("div", { class: "cards" },
      card(`The file: ${bytesText(bytes)}`, bytesTable("Part", parts)),
      card("By encoding", bytesTable("Stored as", totalsBy(weights, (w) => w.encoding, size))),
      card("By operator", bytesTable("First reader", byOperator, operatorLink)),
      byScope.length > 1 ? card("By scope", bytesTable("Scope", byScope)) : null),
    card(`${countText(weights.length, "constant")}, the largest first`,
      table(columns, weights, (weight) => [
        weight.readers[0] ? nodeLink(weight.readers[0]) : valueName(weight),
        code(weight.type),
        weight.encoding,
        bytesText(weight.bytes),
        bar(weight.bytes / (weights[0].bytes || 1)),
      ], 20)),
  ];
}

const operatorLink = (name) => link(() => searchFor(name), name);

function countsCard(title, heading, counts, describe = (name) => name) {
  const most = largest(counts, ([, count]) => count) || 1;
  return card(title, table([[heading], ["Nodes", "number"], ["", "share"]], counts, ([name, count]) =>
    [describe(name), numberText(count), bar(count / most)], 8));
}

function rulesSheet() {
  const converted = totalsBy(model.nodes, (node) => node.operator, () => 1);
  const after = countsCard("Operators in the file", "Operator", converted, operatorLink);
  if (!model.conversion) {
    const advice = "A .pith file does not record them. Inspect the ONNX file with these flags: ";
    return [card("Rules", note(advice, code(model.flags))), after];
  }
  const { stages, operators } = model.conversion;
  const rules = [...model.conversion.rules].sort((a, b) => b.hits - a.hits);
  const source = [...operators].sort((a, b) => b[1] - a[1]);
  const columns = [["Rule", "whole"], ["Rewrite"], ["Times", "number"], ["", "share"]];
  return [
    html("div", { class: "cards three" },
      countsCard("Operators in ONNX", "Operator", source),
      countsCard("After each stage", "Stage", stages),
      after),
    card(`${countText(sum(rules, (rule) => rule.hits), "rewrite")} by ${countText(rules.length, "rule")}`,
      table(columns, rules, ({ name, summary, hits }) =>
        [html("b", {}, name), code(summary), numberText(hits), bar(hits / rules[0].hits)], 100)),
  ];
}
