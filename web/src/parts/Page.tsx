import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { hrefWith } from "../shell/route";
import { useProject } from "../shell/session";

type Props = {
  title: string;
  /** The listing that this page is an item of. */
  within?: string;
  badge?: ReactNode;
  tools?: ReactNode;
  /** Whether the content reaches the edges. */
  flush?: boolean;
  children: ReactNode;
};

export function Page({ title, within, badge, tools, flush, children }: Props) {
  const project = useProject();
  return (
    <>
      <title>{`${title} · ${project.name} · Tablecast`}</title>
      <header className="page-head">
        {within && (
          <>
            <a className="crumb" href={project.links.section(within.toLowerCase())}>
              {within}
            </a>
            <ChevronRight />
          </>
        )}
        <h1 className="clip">{title}</h1>
        <span className="muted badge">{badge}</span>
        {tools}
      </header>
      <div className={flush ? "page flush" : "page"}>{children}</div>
    </>
  );
}

export function Tabs({ names, current, children }: { names: string[]; current: string; children?: ReactNode }) {
  return (
    <div className="tabs">
      <nav aria-label="Views">
        {names.map((name) => (
          <a
            key={name}
            href={hrefWith({ tab: name.toLowerCase() })}
            aria-current={name === current ? "page" : undefined}
          >
            {name}
          </a>
        ))}
      </nav>
      {children}
    </div>
  );
}

export const chosenTab = <Name extends string>(names: [Name, ...Name[]], wanted?: string): Name =>
  names.find((name) => name.toLowerCase() === wanted) ?? names[0];
