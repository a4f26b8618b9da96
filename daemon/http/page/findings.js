// The findings in words: those that need attention, and the rest.

const STATUS_WORDS = { fail: "Fault", warn: "Warning", unknown: "Unknown", skipped: "Put off", unsupported: "Absent" };
const CAPABILITY_NAMES = { kernel_dmabuf: "Kernel dma-buf", gpu_rdma: "GPU RDMA", gpu_rdma_dmabuf: "RDMA by dma-buf",
  gpu_rdma_peermem: "RDMA by peermem", gpu_rdma_direct: "Direct RDMA", gpu_rdma_fabric: "Fabric",
  gpu_storage_direct: "Direct storage" };

function summarySection({ report }) {
  const order = Object.keys(CAPABILITY_NAMES);
  const chips = Object.entries(report.capabilities).sort(([a], [b]) => order.indexOf(a) - order.indexOf(b)).map(([name, state]) => {
    // Only what the verdict needs can be alarming.
    const required = report.required.includes(name);
    return make("span", { class: `chip ${state === "no" && !required ? "unknown" : state}`, title: name },
      words(`${CAPABILITY_NAMES[name] ?? name}:`, state, required && "(required)"));
  });
  return section("summary", null, make("p", {}, report.summary), make("p", { id: "capabilities" }, chips));
}

// One article for each reason and fix. Every device is named.
function articles(view, findings) {
  return groups(worstFirst(findings), item => words(item.status, item.reason, item.fix)).map(([key, same]) => {
    const { status, reason, fault, fix } = same[0];
    const since = view.since(same);
    // The two directions of one transfer mostly say the same, so a device gets one line for each mode.
    const firsts = groups(same, item => words(devicesKey(item), item.mode, item.peer)).map(([, own]) => own[0]);
    const lines = groups(firsts, item => words(item.mode && `${item.mode}:`, item.message)).map(([message, own]) => {
      const devices = distinct(own.map(item => words(view.devicesOf(item), item.peer && `with ${item.peer}`))).join("; ");
      return make("p", {}, devices && [make("b", {}, devices), " \u2013 "], message);
    });
    return make("article", { class: status, "data-key": key },
      make("h3", {}, chip(status, STATUS_WORDS[status]), " ", make("code", {}, reason), " ",
        since && small("since ", dated(since), `, for ${lengthOf(view.now - since)}`)),
      make("div", {}, lines),
      make("p", { class: "fix" }, make("b", {}, fault === "container" ? "Fix dmaready's set-up: " : "Fix: "), make("span", {}, fix)));
  });
}

function problemSection(view) {
  const problems = view.report.checks.filter(item => view.needsAttention(item));
  return problems.length > 0 && section("problems", "Needs attention", articles(view, problems));
}

function noteSection(view) {
  const rest = view.report.checks.filter(item => item.reason && !view.needsAttention(item));
  const spareModes = distinct(rest.filter(item => view.isSpareMode(item)).map(item => item.mode));
  return rest.length > 0 && section("notes", "Notes",
    spareModes.map(mode => make("p", {}, `The ${mode} mode is not available, which is normal: jobs need only one RDMA mode.`)),
    articles(view, rest.filter(item => !view.isSpareMode(item))));
}

function softwareSection({ report }) {
  const versions = (kind, devices) => devices.flatMap(device =>
    Object.entries(device.versions ?? {}).map(([name, version]) => [`${kind} ${name}`, version]));
  const facts = [["kernel", report.kernel.release], ...versions("GPU", report.gpus), ...versions("NIC", report.nics),
    ...report.libraries.map(library => [library.name, library.version]), ["dmaready", report.version]];
  return section("software", "Versions", make("dl", {}, groups(facts.filter(fact => fact[1]), fact => fact[0]).map(([name, own]) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, distinct(own.map(fact => fact[1])).join(", "))))));
}
