// Keeps an answer up to date with its parameters and with the experiment.

import { useEffect, useMemo, useState } from "preact/hooks";
import { type Answer, ask, Lost, link, type Method, type Params } from "./connection";
import { latestOnly } from "./latest";
import { revision } from "./session";

export interface Query<M extends Method> {
  /** The last one, which stays until the next has come. */
  answer?: Answer<M>;
  /** What `answer` answers. */
  asked?: Params<M>;
  error?: string;
}

/** Asks nothing while `params` is undefined. */
export function useQuery<M extends Method>(method: M, params: Params<M> | undefined): Query<M> {
  const [query, setQuery] = useState<Query<M>>({});
  const enqueue = useMemo(latestOnly, []);
  useEffect(() => {
    enqueue(async () => {
      try {
        setQuery(params === undefined ? {} : { answer: await ask(method, params), asked: params });
      } catch (error) {
        if (!(error instanceof Lost)) setQuery({ error: (error as Error).message });
      }
    });
  }, [method, JSON.stringify(params), revision.value, link.value]);
  return query;
}
