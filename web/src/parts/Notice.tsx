import type { ReactNode } from "react";
import type { Tone } from "./Status";

export const Notice = ({ tone, children }: { tone: Tone; children: ReactNode }) => (
  <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
    {children}
  </div>
);
