// The past: a chart for each test, and a dated list of problems and changes.

const PLOT = { left: 32, right: 254, top: 8, bottom: 62 };
const CHART_TITLES = { rdma: ["Loopback", "to the GPU", "from the GPU"], fabric: ["Fabric", "to a peer", "from a peer"],
  storage: ["Storage", "read", "write"] };
const ENTRIES_SHOWN = 8;

// The stretches of a series between its gaps.
function runsOf(series) {
  const edges = [0, ...series.gaps ?? [], series.unix_times.length];
  const points = series.unix_times.map((time, index) => [time, series.gigabytes_per_second[index]]);
  return edges.slice(1).map((end, index) => points.slice(edges[index], end)).filter(run => run.length);
}

function chart(view, series, scale) {
  const x = time => PLOT.left + (PLOT.right - PLOT.left) * Math.max(time - scale.first, 0) / Math.max(scale.last - scale.first, 1);
  const y = value => PLOT.bottom - (PLOT.bottom - PLOT.top) * value / (scale.most || 1);
  const [{ name: check, gpu, volume }] = series;
  const faults = view.history.problems.filter(problem => problem.status === "fail" && problem.name === check &&
    (!problem.gpu || problem.gpu === gpu) && (!cardOf(problem) || sameRail(problem, series[0])) &&
    (!problem.volume || problem.volume === volume) && !(timeOf(problem.ended) < scale.first));
  const bands = faults.map(problem => {
    const [from, to] = [x(timeOf(problem.began)), x(timeOf(problem.ended) ?? scale.last)];
    return make("rect", { class: problem.ended ? "ended" : "fail", x: from, width: Math.max(to - from, 2),
      y: PLOT.top, height: PLOT.bottom - PLOT.top });
  });
  const marks = series.flatMap(one => runsOf(one).map(run => {
    const way = one.direction === DIRECTIONS[check][1] ? "outward" : "inward";
    const points = run.map(([time, value]) => [x(time).toFixed(1), y(value).toFixed(1)]);
    const [cx, cy] = points.at(-1);
    return [make("polyline", { class: way, points: points.join(" ") }), make("circle", { class: way, cx, cy, r: 2 })];
  }));
  const axes = [0, scale.most].map(value => [
    make("line", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
    make("text", { x: PLOT.left - 4, y: y(value) + 3, "text-anchor": "end" }, value ? figure(value) : "0")]);
  const title = dotted(gpu && view.gpuName(gpu), railName(series[0]), volume, distinct(series.map(one => one.mode)).join(", "));
  const rates = series.flatMap(one => one.gigabytes_per_second);
  const label = `${title}: ${figure(Math.min(...rates))} to ${figure(Math.max(...rates))} GB/s`;
  return make("figure", { "data-key": devicesKey(series[0]) }, make("figcaption", {}, title),
    make("svg", { viewBox: "0 0 260 78", role: "img", "aria-label": label }, bands, axes, marks,
      make("text", { x: PLOT.left, y: 75 }, dateOf(scale.first)),
      make("text", { x: PLOT.right, y: 75, "text-anchor": "end" }, dateOf(scale.last))));
}

// The charts of one check share their axes, so that they can be compared by eye.
function chartSection(view) {
  const parts = Object.entries(CHART_TITLES).map(([check, [title, inward, outward]]) => {
    const own = view.history.results.filter(series => series.name === check && series.unix_times.length);
    const tests = groups(own, devicesKey).sort(([a], [b]) => a < b ? -1 : 1).map(([, series]) => telling(series));
    const all = tests.flat();
    if (!all.some(series => series.unix_times.length > 1 || series.gaps)) return null;
    const scale = { first: Math.min(...all.map(series => series.unix_times[0])),
      last: Math.max(view.now, ...all.map(series => series.unix_times.at(-1))),
      most: Math.max(...all.map(series => Math.max(...series.gigabytes_per_second))) };
    return make("div", { id: `${check}-charts` },
      make("h3", {}, title, make("span", { class: "key inward" }, inward), make("span", { class: "key outward" }, outward)),
      make("div", { class: "charts" }, tests.map(series => chart(view, series, scale))));
  }).filter(Boolean);
  return parts.length > 0 &&
    section("charts", ["Bandwidth over time ", small("GB/s; a gap is a time with no valid figure, and shading is a fault")], parts);
}

// Problems have entries of their own, and capabilities follow from them.
const isNews = (view, change) => !(change.what in view.report.capabilities) && change.what !== "ready" &&
  ![change.from, change.to].some(value => ["fail", "warn"].includes(value));

function changeWords({ what, from, to }) {
  if (what === "boot") return "The node rebooted";
  if (what === "settings") return "dmaready's settings changed";
  return `${what}: ${from || "absent"} \u2192 ${to || "absent"}`;
}

function changeSection(view) {
  const changes = view.report.ready ? [] : view.history.changed_since_last_pass.filter(change => isNews(view, change));
  return changes.length > 0 && section("since", ["Changed since the last pass ", small(dated(timeOf(view.history.last_pass)))],
    changes.map(change => make("p", {}, changeWords(change))));
}

function timelineSection(view) {
  // One problem that several checks or devices met at once is one entry.
  const problems = groups(view.history.problems.filter(problem => !WAITING.includes(problem.reason)),
    problem => words(problem.reason, problem.began, problem.ended)).map(([, same]) => {
    const { status, reason, message, began, ended } = worstFirst(same)[0];
    const length = lengthOf((timeOf(ended) ?? view.now) - timeOf(began));
    return { at: timeOf(began), minor: ended && status !== "fail", key: words(reason, began), content: [
      chip(ended ? "ended" : status, ended ? `${STATUS_WORDS[status]}, ended` : STATUS_WORDS[status]), " ",
      make("b", {}, titleOf(reason)), " ", distinct(same.map(problem => view.devicesOf(problem))).join("; "),
      small(ended ? ["until ", dated(timeOf(ended), FULL_DATE), `, for ${length}`] : `for ${length} so far`, " \u00b7 ", message)] };
  });
  // A reboot or an upgrade changes many things in one moment.
  const changes = groups(view.history.changes.filter(change => isNews(view, change) && (change.from || change.what === "boot")),
    change => change.at).map(([at, same]) => ({ at: timeOf(at), key: at, content: same.map(change => make("p", {}, changeWords(change))) }));
  const entries = [...changes, ...problems].reverse().sort((a, b) => b.at - a.at);
  // Warnings that came and went must not push a fault out of sight.
  const chosen = [...entries.filter(entry => !entry.minor), ...entries.filter(entry => entry.minor)].slice(0, ENTRIES_SHOWN);
  const [shown, folded] = [true, false].map(wanted => entries.filter(entry => chosen.includes(entry) === wanted));
  const list = own => make("ol", {}, own.map(entry =>
    make("li", { "data-key": entry.key }, dated(entry.at, FULL_DATE), make("div", {}, entry.content))));
  return entries.length > 0 && section("timeline", "What happened", list(shown), folded.length > 0 &&
    make("details", {}, make("summary", {}, `${folded.length} more`), list(folded)));
}
