// The latest results: each GPU with its rails, and with each volume.

function figureLines(figures, check) {
  return groups(figures, item => item.mode).map(([mode, own]) => {
    const rates = DIRECTIONS[check].map(way => figure(own.find(item => item.direction === way)?.gigabytes_per_second));
    return { mode, rates: rates.join(" / ") };
  });
}

// `quiet` leaves out the age of a fresh pass.
function stateLines(view, state, quiet = false) {
  const title = state.problem ? titleOf(state.problem.reason)
    : state.tone === "kept" ? `Passed ${view.ago(state.testedAt)}` : state.tone === "pass" ? "Passed" : "Not tested";
  if (quiet && state.tone === "pass") return [];
  return [
    make("b", { class: "state" }, title),
    state.since && small("since ", dated(state.since), `, for ${lengthOf(view.now - state.since)}`),
    state.tone !== "kept" && state.testedAt && small(`tested ${view.ago(state.testedAt)}`),
    state.wait && small(`Not retested: ${state.wait.message}`),
    !state.wait && state.problem?.status === "skipped" && small(state.problem.message),
  ];
}

function gpuCell(view, address) {
  const gpu = view.gpu(address);
  if (!gpu) return make("th", { scope: "row" }, address ? "Missing GPU" : "No GPU", small(address));
  return make("th", { scope: "row", title: dotted(gpu.model, gpu.serial && `serial ${gpu.serial}`) },
    view.gpuName(address), small(dotted(gpu.index !== undefined && address, gpu.slot && `slot ${gpu.slot}`)));
}

function railCell(view, row) {
  if (!cardOf(row)) return make("td", {}, "No rail");
  const nic = view.nic(row);
  const port = nic?.ports.find(one => one.port === (row.port ?? 1));
  const link = port?.state === "ACTIVE" ? `up, ${Math.round(port.gigabytes_per_second * 8)} Gb/s` : port?.state.toLowerCase();
  return make("td", { title: dotted(row.nic_address, nic?.slot && `slot ${nic.slot}`, nic?.serial && `serial ${nic.serial}`) },
    railName(row), small(dotted(port?.interface, nic ? link : "absent")));
}

function loopbackCell(row, state) {
  const lines = figureLines(state.figures, "rdma").filter(line => line.mode !== "host");
  if (lines.length === 0) return make("td", { "data-label": "Loopback" }, "\u2013");
  const expected = row.expected_gigabytes_per_second;
  const share = Math.floor(100 * Math.min(...state.figures.map(item => item.gigabytes_per_second)) / expected);
  return make("td", { "data-label": "Loopback" },
    lines.map(line => make("div", {}, make("b", {}, line.rates), lines.length > 1 && ` ${line.mode}`)),
    expected && make("div", { class: "meter" }, make("div", { style: `width: ${Math.min(share, 100)}%` })),
    small(dotted(lines.length === 1 && lines[0].mode, expected && `${share}% of ${figure(expected)}`)));
}

const BLAMES = { node: "this node is at fault", fabric: "the fabric is at fault", path: "only this path fails",
  undetermined: "either end may be at fault" };

function fabricCell(view, findings) {
  const state = view.stateOf(findings);
  const named = key => distinct((state.problem?.peer ? [state.problem] : state.figures).map(item => item[key]).filter(Boolean)).join(", ");
  return make("td", { class: `fabric ${state.tone}`, "data-label": "Fabric" },
    figureLines(state.figures, "fabric").map(line => make("div", {}, make("b", {}, line.rates), line.mode === "host" && " host")),
    stateLines(view, state, true), small(BLAMES[state.problem?.blame]),
    small(joined(", ", named("peer") && `with ${named("peer")}`, state.tone === "pass" && view.ago(state.testedAt))),
    small(named("leaf") && `on leaf ${named("leaf")}`));
}

function pairSection(view) {
  const rows = view.rows();
  if (rows.length === 0) return null;
  const hasFabric = view.report.checks.some(item => item.name === "fabric" && item.gpu);
  const lines = rows.map(row => {
    const state = view.stateOfRow(row);
    return make("tr", { class: state.tone, "data-key": devicesKey(row) }, gpuCell(view, row.gpu), railCell(view, row),
      loopbackCell(row, state), hasFabric && fabricCell(view, view.findingsOn(row, ["fabric"])), make("td", {}, stateLines(view, state)));
  });
  const units = joined("; ", "GB/s to / from the GPU", hasFabric && "on the fabric, to / from a peer");
  return section("pairs", ["GPUs and rails ", small(units)],
    table(["GPU", "Rail", "Loopback", hasFabric && "Fabric", "Result"].filter(Boolean), lines));
}

function storageSection(view) {
  const tested = view.report.checks.filter(item => item.name === "storage" && item.volume && item.gpu);
  if (tested.length === 0) return null;
  return section("storage", ["Storage ", small("GB/s read / write")], groups(tested, item => item.volume).map(([volume, own]) => [
    make("h3", {}, volume),
    make("div", { class: "cells", "data-key": volume }, distinct(own.map(item => item.gpu)).sort().map(gpu => {
      const findings = view.findingsOn({ gpu, volume }, ["storage"]);
      const state = view.stateOf(findings);
      // A volume that works only through host memory is not the pass that it might seem.
      const absent = state.tone === "pass" && findings.find(item => item.status === "unsupported");
      if (absent) Object.assign(state, { tone: "unsupported", problem: absent });
      return make("div", { class: state.tone }, small(view.gpuName(gpu)),
        figureLines(state.figures, "storage").map(line => make("span", {}, `${line.rates} `, small(line.mode), " ")),
        stateLines(view, state, true), state.tone === "pass" && small(view.ago(state.testedAt)));
    })),
  ]));
}

function counterSection(view) {
  if (view.report.pairs.length === 0) return null;
  const place = counter => {
    const bridge = counter.device && ![counter.gpu, counter.nic_address].includes(counter.device);
    return joined(", ", view.devicesOf(counter), bridge && `bridge ${counter.device}`);
  };
  const rows = groups(view.report.counters, place).map(([name, own]) => make("tr", { "data-key": name },
    make("th", { scope: "row" }, name),
    make("td", {}, make("dl", {}, own.map(counter =>
      make("div", {}, make("dt", {}, counter.name), make("dd", {}, counter.value.toLocaleString())))))));
  return section("counters", ["Error counters ", small("totals; a rise that matters is listed as a problem")],
    rows.length ? table(["Device", "Counters above zero"], rows) : make("p", {}, "Every counter that can be read is zero."));
}
