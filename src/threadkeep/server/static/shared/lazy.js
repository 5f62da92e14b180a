/** A library that is fetched only once a message needs it. */

/** Gives `use(callback)`, which calls at once when the library is there, so that a growing reply does not flicker. */
export function lazily(load) {
  let library, loading;
  return (callback) => {
    if (library) return callback(library);
    loading ??= load().then((module) => (library = module.default));
    loading.then(callback, () => (loading = null)); // The plain text stays, which is still readable.
  };
}
