// What the report and the history say of the node, with no markup.

const SEVERITY = ["fail", "warn", "unknown", "skipped", "unsupported", "pass"];
// These end by themselves.
const WAITING = ["not_tested_yet", "no_idle_peer", "peer_left"];
// Ordinary reasons for putting a test off.
const ROUTINE = ["gpu_busy", "nic_in_use", "paused", "test_in_progress", "gpu_load_unexplained", "write_budget_spent",
  "port_disabled"];
// Modes that leave the GPU out, and serve only for comparison.
const CONTROLS = ["host", "posix"];
const DIRECTIONS = { rdma: ["to_gpu", "from_gpu"], fabric: ["to_peer", "from_peer"], storage: ["read", "write"] };

const worstFirst = items => [...items].sort((a, b) => SEVERITY.indexOf(a.status) - SEVERITY.indexOf(b.status));
// A card is known by its address, since its name can change.
const cardOf = item => item.nic_address || item.nic || "";
// Most cards have one port, which then goes without saying.
const railName = item => (item.nic || item.nic_address || "") + (item.port > 1 ? `:${item.port}` : "");
const devicesKey = item => JSON.stringify([item.gpu, cardOf(item), item.port, item.volume]);
const sameRail = (a, b) => cardOf(a) === cardOf(b) && (!a.port || !b.port || a.port === b.port);

// The figures of the modes that use the GPU or, if there are none, of the controls.
function telling(figures) {
  const withGpu = figures.filter(item => !CONTROLS.includes(item.mode));
  return withGpu.length ? withGpu : figures;
}

class NodeView {
  // `now` is by the node's clock.
  constructor(report, history, now) {
    Object.assign(this, { report, history, now });
  }

  ago(time) { return this.now - time < 60 ? "just now" : `${lengthOf(this.now - time)} ago`; }
  gpu(address) { return this.report.gpus.find(gpu => gpu.address === address); }
  nic(rail) { return this.report.nics.find(nic => (nic.address || nic.name) === cardOf(rail)); }
  gpuName(address) { return words("GPU", String(this.gpu(address)?.index ?? address)); }

  devicesOf(item) {
    const address = this.gpu(item.gpu)?.index !== undefined && `(${item.gpu})`;
    return joined(", ", item.gpu && words(this.gpuName(item.gpu), address), railName(item), item.volume);
  }

  // When the earliest of these findings began, if the history knows.
  since(findings) {
    const lasting = this.history.problems.filter(problem => !problem.ended && findings.some(item =>
      item.reason === problem.reason && devicesKey(item) === devicesKey(problem)));
    return lasting.length ? Math.min(...lasting.map(problem => timeOf(problem.began))) : undefined;
  }

  // Jobs need only one RDMA mode, so the lack of the other is no fault, unless it is all that is against the GPU.
  isSpareMode(item) {
    if (item.status !== "unsupported" || !["dmabuf", "peermem"].includes(item.mode) ||
      this.report.required.includes(`gpu_rdma_${item.mode}`)) return false;
    return this.gpu(item.gpu)?.capabilities.gpu_rdma !== "no" ||
      this.report.checks.some(other => other.status === "fail" && (!other.gpu || other.gpu === item.gpu));
  }

  needsAttention(item) {
    if (item.status === "pass" || WAITING.includes(item.reason) || this.isSpareMode(item)) return false;
    // What is absent matters only if it decides the verdict.
    if (item.status === "unsupported") return item.reason === this.report.reason;
    return item.status !== "skipped" || !ROUTINE.includes(item.reason);
  }

  // What one test's findings come to: a tone, the finding that sets it, and the age of the result.
  stateOf(findings) {
    const figures = telling(findings.filter(item => item.gigabytes_per_second));
    const times = findings.filter(item => item.measured_at).map(item => timeOf(item.measured_at));
    const known = { figures, testedAt: times.length ? Math.min(...times) : undefined };
    const others = worstFirst(findings.filter(item => item.reason && !this.isSpareMode(item)));
    const wait = others.find(item => item.status === "skipped" || WAITING.includes(item.reason));
    const problem = others.find(item => this.needsAttention(item) && item !== wait);
    if (problem) {
      const tone = problem.status === "unsupported" ? "fail" : problem.status;
      return { ...known, tone, problem, wait, since: this.since([problem]) };
    }
    if (figures.length === 0) return { ...known, tone: "unknown", problem: wait ?? others[0] };
    return { ...known, tone: wait ? "kept" : "pass", wait };
  }

  // A row's state is that of its loopback test, unless another check has found worse on its devices.
  stateOfRow(row) {
    const condemned = this.gpu(row.gpu)?.verdict === "no";
    const beside = this.findingsOn(row, ["topology", "platform", "fabric"])
      .filter(item => (item.gpu || cardOf(item)) && ["fail", "warn"].includes(item.status));
    const inStorage = this.report.checks.filter(item =>
      condemned && item.name === "storage" && item.gpu === row.gpu && item.status === "fail");
    const withoutFigure = ({ gigabytes_per_second, measured_at, ...rest }) => rest;
    return this.stateOf([...this.findingsOn(row, ["rdma"]), ...[...beside, ...inStorage].map(withoutFigure)]);
  }

  // Each GPU with each of its rails, then whatever GPU or rail is missing from those.
  rows() {
    const rows = [...this.report.pairs];
    const faults = this.report.checks.filter(item => item.status === "fail");
    for (const gpu of distinct([...this.report.gpus.map(one => one.address), ...faults.map(item => item.gpu)])) {
      if (!gpu || rows.some(row => row.gpu === gpu)) continue;
      // The history knows which rail a GPU had.
      const past = !this.gpu(gpu) && this.history.results.findLast(series => series.gpu === gpu && cardOf(series));
      rows.push({ gpu, nic: past?.nic, nic_address: past?.nic_address, port: past?.port });
    }
    rows.sort((a, b) => a.gpu < b.gpu ? -1 : Number(a.gpu > b.gpu));
    for (const { nic, nic_address, port } of faults.filter(item => !item.gpu && cardOf(item))) {
      if (!rows.some(row => sameRail(row, { nic, nic_address, port }))) rows.push({ nic, nic_address, port });
    }
    return rows;
  }

  // The findings of these checks that bear on a row, with those about the whole node.
  findingsOn(row, checks) {
    return this.report.checks.filter(item => checks.includes(item.name) &&
      (!item.gpu || item.gpu === row.gpu) && (!cardOf(item) || sameRail(item, row)) &&
      (!item.volume || item.volume === row.volume));
  }
}
