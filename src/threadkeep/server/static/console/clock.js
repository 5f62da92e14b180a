/** A worker that ticks as often as it is told to. A browser slows a hidden tab's own timers to one a minute. */

onmessage = ({ data: milliseconds }) => setInterval(() => postMessage(null), milliseconds);
