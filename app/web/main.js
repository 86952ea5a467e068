// Starting the page, and showing the view that the address names.

import { amend, here, leaveViewer, link, viewLink } from "./base/browser/address.js";
import { fill, h } from "./base/browser/dom.js";
import { guardInput, shortcut } from "./base/browser/input.js";
import { applyTheme } from "./base/browser/theme.js";
import { startSavingMarks } from "./base/search/marks.js";
import { cancelSearch } from "./base/search/query.js";
import { expected, hasStatus } from "./base/service/problems.js";
import { may, signIn } from "./base/service/session.js";
import { currentCollection, refresh, report, say, startPolling, state, subscribe } from "./base/service/store.js";
import { startUploading } from "./base/service/uploading.js";
import { isFiltering } from "./components/collection/filters.js";
import { closeDialogs, showShortcuts } from "./components/common/dialogs.js";
import { failure, loading, notice } from "./components/common/notices.js";
import { listenForFiles } from "./components/shell/dropping.js";
import { showMessages } from "./components/shell/messages.js";
import { isOffered, Shell } from "./components/shell/shell.js";
import { browseView } from "./views/browse.js";
import { collectionsView, newCollectionButton } from "./views/collections.js";
import { duplicatesView } from "./views/duplicates.js";
import { exploreView } from "./views/explore.js";
import { jobsView } from "./views/jobs.js";
import { keysView } from "./views/keys.js";
import { lensesView } from "./views/lenses.js";
import { mapView } from "./views/map.js";
import { reviewView } from "./views/review.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/signin.js";
import { tagsView } from "./views/tags.js";
import { uploadView } from "./views/upload.js";

/** @type {Record<string, (visit: Visit) => View | Promise<View>>} */
const OF_A_COLLECTION = {
  browse: browseView,
  search: searchView,
  explore: exploreView,
  map: mapView,
  tags: tagsView,
  review: reviewView,
  duplicates: duplicatesView,
  upload: uploadView,
  lenses: lensesView,
};
/** @type {Record<string, (signal: AbortSignal) => View | Promise<View>>} */
const OF_THE_SERVICE = { collections: collectionsView, jobs: jobsView, keys: keysView };

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const shell = new Shell();
let visit = new AbortController();
/** Null while the viewer is closed. @type {AbortController | null} */
let viewer = null;
/** What is on the screen, and what it was drawn for. @type {{view: View, address: string} | null} */
let drawn = null;
/** Null while the state is being read for a new address. @type {string | null} */
let drawnFor = null;
/** Why the user has to sign in. @type {string | null} */
let complaint = null;
/** The id of the key that the page was drawn for last; null if it asked for one. @type {string | null | undefined} */
let lastKeyId;

/** Describe what a view takes for granted. When that changes, the view is drawn anew. */
function premises() {
  const collection = Object.hasOwn(OF_THE_SERVICE, here().view) ? null : currentCollection();
  return JSON.stringify([state.key === undefined, state.key?.id, collection?.uid]);
}

async function onNavigation() {
  cancelSearch();
  if (drawn?.address === viewLink(here())) return syncViewer();
  const { signal } = leaveView();
  closeDialogs();
  if (state.message?.isError) say(null);
  drawnFor = null;
  const ticket = location.hash.match(/^#ticket=(.*)/)?.[1];
  if (ticket !== undefined) await redeem(ticket);
  state.chosen = here().collection || state.chosen;
  shell.searchBar.show(null);
  await refresh();
  if (!signal.aborted) await draw();
}

/** @param {string} ticket */
async function redeem(ticket) {
  history.replaceState(null, "", location.pathname);
  await signIn("Ticket", ticket).catch((error) => {
    expected(error);
    complaint = "This link was used, has expired or is incomplete. Sign in with a key.";
  });
}

/** End the view's work. It stays on the screen, deaf, until the next one is ready or that takes long. */
function leaveView({ showsProgress = true } = {}) {
  viewer?.abort();
  visit.abort();
  [visit, viewer, drawn] = [new AbortController(), null, null];
  const { signal } = visit;
  shell.main.inert = showsProgress;
  if (showsProgress) setTimeout(() => signal.aborted || drawn || fill(shell.main, loading()), 250);
  return visit;
}

async function draw({ showsProgress = true } = {}) {
  const { signal } = leaveView({ showsProgress });
  drawnFor = premises();
  if (!state.key) return drawAlone();
  const collection = currentCollection();
  // The address may be where another user left off.
  const isOfUse = isOffered(here().view) && (!here().collection || here().collection === collection?.name);
  if (lastKeyId !== undefined && lastKeyId !== state.key.id && !isOfUse)
    history.replaceState(null, "", location.pathname);
  if (collection && (!here().collection || Object.hasOwn(OF_THE_SERVICE, here().view)))
    amend({ collection: collection.name });
  [drawnFor, complaint, lastKeyId] = [premises(), null, state.key.id];
  if (!shell.element.isConnected) fill(app, shell.element);
  shell.show(here().view);
  const view = await open(here(), signal).catch((error) =>
    untitled(
      "Error",
      failure(expected(error), signal, () => draw({ showsProgress: false }), unfilteredLink(error), homeLink()),
    ),
  );
  if (signal.aborted) return;
  drawn = { view, address: viewLink(here()) };
  fill(shell.main, view.element).inert = false;
  document.title = `${view.element.querySelector("h1")?.textContent} · likelens`;
  scrollTo(0, view.scroll ?? 0);
  if (showsProgress && !shell.searchBar.isBeingEdited) shell.main.focus({ preventScroll: true });
  view.shown?.();
  syncViewer();
}

/** Show the form to sign in, or nothing while it is unknown whether that is needed. */
function drawAlone() {
  const wasSignedIn = shell.element.isConnected;
  if (wasSignedIn) complaint ??= "You have been signed out. The key may have been revoked.";
  if (state.key === null) lastKeyId = null;
  document.title = "likelens";
  fill(shell.main);
  fill(app, state.key === null ? signInView(complaint) : h("main.alone", {}, loading()))
    .querySelector("input")
    ?.focus();
}

/** Open or close the viewer, as the address says. */
async function syncViewer() {
  const place = here();
  viewer?.abort();
  viewer = null;
  if (!drawn?.view.openViewer || !(place.image || place.query)) return;
  viewer = new AbortController();
  const { signal } = viewer;
  try {
    await drawn.view.openViewer(place, signal);
  } catch (error) {
    report(error);
    if (!signal.aborted) leaveViewer();
  }
}

/** @param {string} title @param {HTMLElement} content @returns {View} */
const untitled = (title, content) => ({ element: h(".page", {}, h("h1.unseen", {}, title), content) });

/** A filter stops working when a tag in it is renamed or deleted. A search may have stored one. @param {unknown} error */
const unfilteredLink = (error) =>
  hasStatus(error, 422) &&
  (here().filter ? isFiltering(here().filter ?? {}) : here().view === "search") &&
  h("a.button.plain", { href: link({ ...here(), filter: {} }) }, "Open without the filter");

const homeLink = () =>
  h("a.button.plain", { href: link({ view: "browse", collection: currentCollection()?.name }) }, "Browse");

/** @param {Place} place @param {AbortSignal} signal */
async function open(place, signal) {
  const collection = currentCollection();
  if (Object.hasOwn(OF_THE_SERVICE, place.view)) return OF_THE_SERVICE[place.view](signal);
  if (!collection) {
    const text = may("admin")
      ? "Make a collection and upload pictures, or start the service with a folder: `likelens serve ~/Pictures`."
      : "There is no collection that this key may see. Ask an admin for access.";
    return untitled("Welcome", notice("stack", "No collections yet", text, may("admin") && newCollectionButton()));
  }
  if (!Object.hasOwn(OF_A_COLLECTION, place.view) || place.collection !== collection.name) {
    const text = "It names a view or a collection that does not exist, or that this key may not see.";
    return untitled("Not found", notice("alert", "Nothing at this address", text, homeLink()));
  }
  return OF_A_COLLECTION[place.view]({
    collection,
    place,
    signal,
    searchBar: shell.searchBar,
    redraw: () => signal.aborted || draw(),
  });
}

subscribe(undefined, () => {
  if (drawnFor === null || drawnFor === premises()) return;
  closeDialogs();
  draw();
});
addEventListener("keydown", (event) => {
  const action = { "/": () => shell.searchBar.focus(), "?": showShortcuts }[shortcut(event) ?? ""];
  if (!action || !currentCollection() || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  action();
});
for (const type of ["error", "unhandledrejection"]) {
  addEventListener(type, () => say("The page has run into a fault of its own. Reload it.", { isError: true }));
}
addEventListener("hashchange", onNavigation);
history.scrollRestoration = "manual";
applyTheme();
guardInput();
showMessages();
listenForFiles(shell.searchBar);
startSavingMarks();
startUploading();
startPolling();
onNavigation();
