// What is shown lives after the # of the address, so any view can be bookmarked.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const encode = (args) => new URLSearchParams(Object.entries(args).filter(([, value]) => value !== undefined)).toString();

// The address of the present view with these changes.
export const link = (changes) => `#${encode({ ...route(), ...changes })}`;

// Changes the present view's address, without adding a step for Back.
export function amend(changes) {
  if (link(changes) !== location.hash) history.replaceState(null, "", link(changes));
}
