// Lays out an item's children in rows, from the top down, after laying out each open child.
//
// A value that skips rows gets one lane through them, which all its readers share, so the work is
// linear in the values' lifetimes. Cells are then pulled towards their neighbours, row by row.
// An open scope has a gate on its edge for each value that crosses it.

const ROW_GAP = 26;
const CELL_GAP = 18;
const LANE_GAP = 9;
const PADDING = 16;
const HEADER = 32;
const SWEEPS = 5;

/** Sets the item's width and height, and its children's x and y within it. */
function layOut(item) {
  item.gates = new Map();
  Object.assign(item, closedSize(item));
  if (!item.open) return;
  item.children.forEach(layOut);
  if (item.kind === "control") layOutSideBySide(item);
  else layOutInRows(item);
}

function layOutSideBySide(item) {
  let x = PADDING;
  for (const child of item.children) {
    Object.assign(child, { x, y: HEADER + 4 });
    x += child.width + PADDING;
  }
  item.width = Math.max(item.width, x);
  item.height = HEADER + 4 + largest(item.children, (child) => child.height) + PADDING;
  item.edges = [];
}

function makeCell(fields) {
  return { reads: [], makes: [], width: 0, height: 0, row: 0, x: 0, above: [], below: [], ...fields };
}

/** Puts each cell as late as its readers allow, so that what is made for one node is beside it. */
function assignRows(cells, makerOf) {
  const makersOf = (cell) => cell.reads.map((value) => makerOf.get(value));
  for (const cell of cells) {
    cell.row = cell.isGate ? 0 : 1 + largest(makersOf(cell), (maker) => maker.row);
  }
  const isOutput = (cell) => cell.item?.kind === "output";
  for (const cell of [...cells].reverse()) {
    if (cell.isGate || isOutput(cell)) continue;
    cell.row = cell.latest ?? cell.row;
    for (const maker of makersOf(cell)) maker.latest = Math.min(maker.latest ?? Infinity, cell.row - 1);
  }
  for (const cell of cells.filter(isOutput)) cell.row = 1 + largest(makersOf(cell), (m) => m.row);
  const last = 1 + largest(cells, (cell) => cell.row);
  for (const cell of cells) if (cell.isGate && cell.reads.length > 0) cell.row = last;
  return last + 1;
}

/** Returns the links, each from a cell to one in the next row. Adds the lanes to the rows. */
function connect(cells, makerOf, rows) {
  const links = [];
  const join = (value, from, to) => {
    const joint = { value, from, to };
    links.push(joint);
    from.below.push(joint);
    to.above.push(joint);
  };
  const lanes = new Map([...makerOf].map(([value, maker]) => [value, [maker]]));
  for (const cell of cells) {
    for (const value of cell.reads) {
      const lane = lanes.get(value);
      while (lane.at(-1).row < cell.row - 1) {
        const next = makeCell({ isLane: true, row: lane.at(-1).row + 1 });
        rows[next.row].push(next);
        join(value, lane.at(-1), next);
        lane.push(next);
      }
      join(value, lane[cell.row - 1 - lane[0].row], cell);
    }
  }
  return links;
}

/** How far from a cell's middle a value meets it. */
function gateOffset(cell, value) {
  const gate = cell.item?.gates.get(value);
  return gate === undefined ? 0 : gate - cell.width / 2;
}

/** Keeps the cells in order and apart, as near to where they `want` to be as can be. */
function spread(row) {
  const blocks = [];
  let offset = 0;
  row.forEach((cell, i) => {
    const before = row[i - 1];
    if (before) {
      offset += (before.width + cell.width) / 2 + (before.item || cell.item ? CELL_GAP : LANE_GAP);
    }
    cell.offset = offset;
    const block = { first: i, weight: cell.weight, start: cell.want - offset };
    while (blocks.length > 0 && blocks.at(-1).start > block.start) {
      const { first, weight, start } = blocks.pop();
      block.start = (start * weight + block.start * block.weight) / (weight + block.weight);
      Object.assign(block, { first, weight: weight + block.weight });
    }
    blocks.push(block);
  });
  blocks.forEach(({ first, start }, i) => {
    for (const cell of row.slice(first, blocks[i + 1]?.first)) cell.x = start + cell.offset;
  });
}

/** Lanes hold their line, and nodes follow nodes rather than lanes. */
function pull(cell, side) {
  const joints = cell[side].length > 0 ? cell[side] : [...cell.above, ...cell.below];
  const other = (joint) => (joint.from === cell ? joint.to : joint.from);
  const alike = joints.filter((joint) => other(joint).isLane === cell.isLane);
  const guides = alike.length > 0 ? alike : joints;
  const wish = (joint) =>
    other(joint).x + gateOffset(other(joint), joint.value) - gateOffset(cell, joint.value);
  cell.want = guides.length > 0 ? sum(guides, wish) / guides.length : cell.x;
  cell.weight = cell[side].length === 0 ? 0.001 : alike.length > 0 ? 1 : 0.01;
}

function arrange(rows) {
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const isDownwards = sweep % 2 === 0;
    for (const row of isDownwards ? rows : [...rows].reverse()) {
      for (const cell of row) pull(cell, isDownwards ? "above" : "below");
      row.sort((a, b) => a.want - b.want);
      spread(row);
    }
  }
}

function layOutInRows(item) {
  const cells = [
    ...item.reads.map((value) => makeCell({ isGate: true, makes: [value] })),
    ...item.children.map((child) => {
      const { reads, makes, width, height } = child;
      return makeCell({ item: child, reads, makes, width, height });
    }),
    ...item.makes.map((value) => makeCell({ isGate: true, reads: [value] })),
  ];
  const makerOf = new Map(cells.flatMap((cell) => cell.makes.map((value) => [value, cell])));
  const rows = Array.from({ length: assignRows(cells, makerOf) }, () => []);
  for (const cell of cells) rows[cell.row].push(cell);
  const links = connect(cells, makerOf, rows);
  arrange(rows);

  const all = rows.flat();
  const left = all.reduce((least, cell) => Math.min(least, cell.x - cell.width / 2), Infinity);
  const span = largest(all, (cell) => cell.x + cell.width / 2 - left);
  item.width = Math.max(item.width, span + 2 * PADDING);
  let y = 0;
  rows.forEach((row, i) => {
    const height = i === 0 ? HEADER - 10 : largest(row, (cell) => cell.height);
    for (const cell of row) {
      Object.assign(cell, { x: cell.x - left + (item.width - span) / 2, top: y, bottom: y + height });
      if (cell.item) Object.assign(cell.item, { x: cell.x - cell.width / 2, y });
      if (cell.isGate) item.gates.set(cell.makes[0] ?? cell.reads[0], cell.x);
    }
    item.height = y;
    y += height + ROW_GAP;
  });
  item.edges = traceEdges(links);
}

/** Where a link meets a cell: at its gate, or else spread along the edge to keep links apart. */
function anchor(cell, joint, joints, otherEnd) {
  if (!cell.item || cell.item.gates.has(joint.value)) return cell.x + gateOffset(cell, joint.value);
  if (joints === cell.below && cell.makes.length === 1) return cell.x;
  if (!cell.sorted?.has(joints)) {
    (cell.sorted ??= new Set()).add(joints.sort((a, b) => a[otherEnd].x - b[otherEnd].x));
  }
  const step = Math.min(22, (cell.width - 24) / joints.length);
  return cell.x + step * (joints.indexOf(joint) - (joints.length - 1) / 2);
}

/** Returns [value, path] pairs, with one path for all of a value's links. */
function traceEdges(links) {
  const paths = new Map();
  for (const joint of links) {
    const { value, from, to } = joint;
    const start = anchor(from, joint, from.below, "to").toFixed(1);
    const end = anchor(to, joint, to.above, "from").toFixed(1);
    const middle = (from.bottom + to.top) / 2;
    const curve = `C${start} ${middle} ${end} ${middle} ${end} ${to.top}`;
    const arrow = to.item && !to.item.gates.has(value) ? "m-3 -5l3 5l3 -5" : "";
    const path = `M${start} ${from.top + from.height}V${from.bottom}${curve}${arrow}`;
    paths.set(value, (paths.get(value) ?? "") + path);
  }
  return [...paths];
}
