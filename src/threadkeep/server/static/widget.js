// Threadkeep's chat on any allowed origin:
//   <script src="https://bot.example/widget.js" data-token="OPTIONAL" async></script>
// This is a classic script because a module cannot find its own tag.
((script) => {
  const mounted = import(new URL("static/chat/launcher.js", script.src).href).then(
    ({ mountWidget }) => mountWidget(script),
    (error) => console.error(`Threadkeep did not load. Is ${location.origin} in THREADKEEP_ORIGINS?`, error),
  );
  window.Threadkeep = Object.fromEntries(
    ["open", "close", "identify", "signOut"].map((name) => [name, async (token) => (await mounted)?.[name](token)]),
  );
})(document.currentScript);
