// Lists, figures and times as people read them. A time is in seconds since 1970.

function groups(items, key) {
  const found = new Map();
  for (const item of items) found.set(key(item), [...found.get(key(item)) ?? [], item]);
  return [...found];
}

const distinct = items => [...new Set(items)];
const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
const words = (...parts) => joined(" ", ...parts);
const dotted = (...parts) => joined(" \u00b7 ", ...parts);
const figure = value => value === undefined ? "\u2013" : value > 0 && value < 0.1 ? value.toPrecision(2) : value.toFixed(value < 10 ? 2 : 1);

// "gpu_not_responding" becomes "GPU not responding".
function titleOf(reason) {
  const text = reason.replaceAll("_", " ")
    .replace(/\b(gpu|nic|rdma|acs|iommu|bar|mtu|numa|gid|vram|io|rc|p2pdma)\b/g, word => word.toUpperCase());
  return text[0].toUpperCase() + text.slice(1);
}

const timeOf = text => text ? Date.parse(text) / 1000 : undefined;

function lengthOf(seconds) {
  if (seconds < 60) return "under a minute";
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.floor(seconds / 3600)} hours` : `${Math.floor(seconds / 86400)} days`;
}

const HOUR_AND_MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const SHORT_DATE = new Intl.DateTimeFormat([], { month: "short", day: "numeric", ...HOUR_AND_MINUTE });
const FULL_DATE = new Intl.DateTimeFormat([], { month: "short", day: "numeric", ...HOUR_AND_MINUTE, second: "2-digit" });
const dateOf = (time, format = SHORT_DATE) => format.format(time * 1000);
const dated = (time, format) => make("time", { datetime: new Date(time * 1000).toISOString() }, dateOf(time, format));
