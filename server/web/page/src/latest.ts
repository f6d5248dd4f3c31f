// A queue of one: however fast wishes come, the server works on the newest only.

/** Runs one job at a time. A job that has to wait replaces the one that was waiting. */
export function latestOnly(): (job: () => Promise<void>) => void {
  const waiting: (() => Promise<void>)[] = [];
  let isBusy = false;
  return async (job) => {
    waiting[0] = job;
    if (isBusy) return;
    isBusy = true;
    try {
      for (let current = waiting.pop(); current; current = waiting.pop()) await current();
    } finally {
      isBusy = false;
    }
  };
}
