// The colours that the browser really draws, for browser.py.

// [red, green, blue], or null if nothing is drawn.
function colourOf(text) {
  const [red, green, blue, alpha = 1] = text.match(/[\d.]+/g)?.map(Number) ?? [0, 0, 0, 0];
  if (alpha > 0 && alpha < 1) throw new Error(`${text} is partly transparent`);
  return alpha ? [red, green, blue] : null;
}

const hasText = node => [...node.childNodes].some(child => child.nodeType === Node.TEXT_NODE && child.data.trim());
const shownIn = selector =>
  [...document.querySelectorAll(`${selector}, ${selector} *`)].filter(node => node.checkVisibility());

function inkOf(node) {
  const style = getComputedStyle(node);
  if (node instanceof SVGGeometryElement || node instanceof SVGTextElement)
    return colourOf(["line", "polyline"].includes(node.tagName) ? style.stroke : style.fill);
  return hasText(node) ? colourOf(style.color) : null;
}

const paperOf = node => colourOf(getComputedStyle(node).backgroundColor) ?? paperOf(node.parentElement);

// Null for a grey.
function hueOf([red, green, blue]) {
  if (Math.max(red, green, blue) - Math.min(red, green, blue) < 40) return null;
  if (red >= green && red >= blue) return green - blue < 0.3 * (red - blue) ? "red" : "amber";
  return green > blue ? "green" : red > green ? "purple" : "blue";
}

const huesIn = selector => shownIn(selector)
  .flatMap(node => [inkOf(node), colourOf(getComputedStyle(node).backgroundColor)]).filter(Boolean).map(hueOf).filter(Boolean);

function luminance(colour) {
  const [red, green, blue] = colour.map(byte => byte / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function contrasts() {
  return shownIn("body").filter(node => hasText(node) || node.tagName === "polyline").map(node => {
    const [darker, lighter] = [inkOf(node), paperOf(node)].map(luminance).sort((a, b) => a - b);
    return [(lighter + 0.05) / (darker + 0.05), hasText(node) ? 4.5 : 3, node.outerHTML.slice(0, 80)];
  });
}
