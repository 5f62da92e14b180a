/** The bot's colour, and shades of it that stay readable whatever it is. */

import { styled } from "./dom.js";

const [BLACK, WHITE] = [
  [0, 0, 0],
  [255, 255, 255],
];
/** The darkest background of the light theme, and the lightest of the dark one. */
const [LIGHT, DARK] = [
  [224, 224, 228],
  [58, 58, 66],
];

export function applyTheme(element, hex) {
  const brand = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return styled(element, {
    "--brand": hex,
    "--on-brand": css(contrast(brand, WHITE) >= 4.5 ? WHITE : BLACK),
    "--accent-on-light": css(readable(brand, LIGHT, BLACK)),
    "--accent-on-dark": css(readable(brand, DARK, WHITE)),
  });
}

function readable(color, background, toward) {
  for (let share = 0; ; share += 0.02) {
    const mixed = color.map((channel, at) => Math.round(channel + (toward[at] - channel) * share));
    if (contrast(mixed, background) >= 4.5) return mixed;
  }
}

/** As WCAG 2 defines it. */
function contrast(one, other) {
  const [a, b] = [luminance(one) + 0.05, luminance(other) + 0.05];
  return Math.max(a / b, b / a);
}

function luminance(color) {
  const [r, g, b] = color.map((c) => c / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

const css = (color) => `rgb(${color.join(" ")})`;
