import { useSyncExternalStore } from "react";
import { localTime, relative } from "./format";

// One clock for the page, so that hundreds of times move in a single render.
const ticks = new EventTarget();
let tick = 0;
setInterval(() => {
  tick += 1;
  ticks.dispatchEvent(new Event("tick"));
}, 1000);

function onTick(changed: () => void): () => void {
  ticks.addEventListener("tick", changed);
  return () => ticks.removeEventListener("tick", changed);
}

export function useNow(): number {
  useSyncExternalStore(onTick, () => tick);
  return Date.now();
}

export function Time({ of }: { of: string | null | undefined }) {
  const text = useSyncExternalStore(onTick, () => of && relative(Date.parse(of) - Date.now()));
  if (!of) return <span className="muted">–</span>;
  return (
    <time dateTime={of} title={of}>
      {text}
    </time>
  );
}

export const FullTime = ({ of }: { of: string }) => (
  <time dateTime={of} title={of}>
    {localTime(of)}
  </time>
);
