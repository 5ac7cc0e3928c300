import type { LucideIcon } from "lucide-react";

type Props = { icon: LucideIcon; label: string; onClick: () => void; disabled?: boolean };

export const IconButton = ({ icon: Icon, label, ...rest }: Props) => (
  <button type="button" className="button quiet square" title={label} aria-label={label} {...rest}>
    <Icon />
  </button>
);
