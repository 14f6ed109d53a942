// Reads the /v1 routes, gently: the process that answers also answers the scheduler.

const TIMEOUT = 20_000;
const SHORTEST_PAUSE = 3_000;
// A slow reply means a busy server, so the pause after it is this many times as long, up to a limit.
const BACK_OFF = 20;
const LONGEST_BACK_OFF = 60_000;

export async function read(path) {
  let reply;
  try {
    reply = await fetch(`v1/${path}`, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT) });
  } catch (cause) {
    throw new Error("Slackwater is not answering", { cause });
  }
  // A proxy in between may answer with anything.
  const body = await reply.json().catch(() => null);
  if (reply.ok && body) return body;
  throw new Error(body?.Error ?? `Slackwater is not answering (HTTP ${reply.status} from ${reply.url})`);
}

/**
 * Calls `load` again and again, one call at a time and never while the tab is hidden, until `signal` aborts.
 * `pause` gives the milliseconds to wait after a success. `report` gets the error of each round, or null.
 */
export async function poll({ load, show, report, pause, signal }) {
  for (await visible(); !signal?.aborted; await visible()) {
    const began = performance.now();
    const { reply, error = null } = await load().then((reply) => ({ reply }), (error) => ({ error }));
    const backOff = Math.min(BACK_OFF * (performance.now() - began), LONGEST_BACK_OFF);
    if (signal?.aborted) return;
    report(error);
    try {
      if (!error) show(reply);
    } catch (bug) {
      // Ending the loop here would leave old figures looking live.
      reportError(bug);
      report(new Error("This page cannot show Slackwater's reply; try reloading it"));
    }
    await sleep(Math.max(SHORTEST_PAUSE, backOff, error ? 0 : pause()));
  }
}

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
