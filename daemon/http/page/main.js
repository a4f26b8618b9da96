// Asks the daemon every few seconds, and shows its answer or the lack of one.

const REFRESH_MS = 5000;
const TIMEOUT_MS = 8000;
const VERDICTS = { yes: "Ready", no: "Not ready", unknown: "Cannot tell" };
const SECTIONS = [summarySection, problemSection, changeSection, pairSection, storageSection, chartSection,
  timelineSection, counterSection, noteSection, softwareSection];

const browserTime = () => Date.now() / 1000;
let answered;  // the last answer: { report, history, at }
let probed;    // the node's latest time, and the browser's when it was first seen: { time, at }

// Ages go by the node's clock, which the browser's may not match. A node whose probes hang does not tell its time.
function nodeTime(report) {
  const time = timeOf(report.probed_at) ?? browserTime();
  if (time !== probed?.time) probed = { time, at: browserTime() };
  return Math.max(time + browserTime() - probed.at, report.reason === "stale" ? browserTime() : 0);
}

function showBar(tone, verdict, freshness) {
  const node = answered?.report.node ?? "dmaready";
  document.title = dotted(`${verdict}: ${node}`, "dmaready");
  const bar = document.getElementById("bar");
  bar.className = tone;
  update(bar, make("header", {},
    make("h1", {}, make("span", { id: "node" }, node), " ", make("span", { id: "verdict", role: "status" }, verdict)),
    make("p", { id: "freshness" }, freshness)));
}

function showSections({ report, history }) {
  const view = new NodeView(report, history, nodeTime(report));
  update(document.querySelector("main"), make("main", {}, SECTIONS.map(build => build(view))));
}

function show(report, history) {
  showSections({ report, history });
  answered = { report, history, at: browserTime() };
  document.body.className = "";
  showBar(report.verdict, VERDICTS[report.verdict], dotted(
    report.paused_until && `Tests paused until ${dateOf(timeOf(report.paused_until))}`,
    report.probed_at && `Probed ${dateOf(timeOf(report.probed_at), FULL_DATE)}`));
}

function showNoAnswer(error) {
  console.info(error);
  if (answered) showSections(answered);  // its ages go on rising
  document.body.className = "old";
  showBar("warn", "No answer", !answered ? "The daemon does not answer." :
    `Everything below is old: the daemon last answered ${lengthOf(browserTime() - answered.at)} ago, at ${dateOf(answered.at, FULL_DATE)}.`);
}

async function ask(path) {
  const reply = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!reply.ok) throw new Error(`${path}: ${reply.status}`);
  return reply.json();
}

async function refresh() {
  try {
    show(...await Promise.all([ask("v1/health"), ask("v1/history")]));
  } catch (error) {
    showNoAnswer(error);
  }
}

// A browser slows the timers of a hidden tab.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
(function keepFresh() { refresh().then(() => setTimeout(keepFresh, REFRESH_MS)); })();
