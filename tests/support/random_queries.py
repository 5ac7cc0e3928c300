"""Random queries. Each takes and gives the columns k, g, s, v and x, so any can be nested in any other."""

import re

# A and B stand for other queries.
CONSTRUCTS = {
    "filter": "from A where v > 3 or g is null",
    "projection": "select k, g, s, (v * 2)::decimal(18,2) as v, x + k as x from A",
    "computed keys": "select k // 2 as k, g % 9 as g, upper(s) as s, v, x from A",
    "narrower keys": "select k::int as k, g::int as g, s, v, x from A",
    "union all": "from A union all from B",
    "union": "from A union from B",
    "except": "select k, g, s, v, x from A except select k, g, s, v, x from B where k % 2 = 0",
    "except all": "select g as k, g, s, 1.0 as v, 0::double as x from A except all select g, g, s, 1.0, 0 from B",
    "intersect all": "select g as k, g, 'i' as s, 1.0 as v, 0::double as x from A intersect all select "
    "g, g, 'i', 1.0, 0 from B",
    "unnest": "select unnest([k, g]) as k, g, s, v, x from A",
    "lateral unnest": "select k, u as g, s, v, x from A a, unnest([a.g, a.k]) t(u)",
    "join": "select a.k, b.g, a.s, b.v, a.x from A a join B b on a.g = b.k",
    "comma join": "select a.k, b.g, b.s, a.v, b.x from A a, B b where a.g = b.g and a.s = b.s and a.k <= b.k",
    "join within or": "select a.k, b.g, b.s, a.v, b.x from A a, B b "
    "where (a.g = b.k and a.v > 5) or (a.g = b.k and a.s = b.s)",
    "in a join": "from A where k in (select b.g from B b join src.c c on c.k = b.k)",
    "nested in": "from A where g not in (select k from B where g in (select k from src.c) and k % 3 = 0)",
    "three joins": "select a.k, c.g, b.s, c.v, a.x from A a join B b on a.g = b.k join src.c c on c.k = b.g",
    "null-safe join": "select a.k, b.g, a.s, b.v, b.x from A a join B b on a.g is not distinct from b.g and a.s = b.s",
    "join on an expression": "select a.k, b.g, a.s, b.v, a.x from A a join B b on a.k + 1 = b.k * 2",
    "left join": "select a.k, b.g, coalesce(b.s, 'none') as s, a.v, b.x from A a left join B b on a.g = "
    "b.k and b.v > 2",
    "left joins": "select a.k, c.g, b.s, c.v, a.x from A a left join B b on a.g = b.k left join src.c c on c.k = b.g",
    "left then inner": "select a.k, c.g, b.s, c.v, a.x from A a left join B b on a.g = b.k join src.c c on c.k = b.g",
    "right join": "select b.k, a.g, b.s, a.v, b.x from A a right join B b on a.k = b.g",
    "full join": "select a.k, b.g, a.s, b.v, b.x from A a full join B b on a.g = b.k",
    "full join using": "select k, a.g, b.s, a.v, b.x from A a full join B b using (k)",
    "semi join": "from A a semi join B b on a.g = b.g",
    "anti join": "from A a anti join B b on a.k = b.g",
    "in": "from A where g in (select k from B where v > 2)",
    "not in": "from A where k not in (select g from B where k % 7 = 0)",
    "in as a value": "select k, g, (g in (select g from B where k % 9 = 0))::text as s, v, x from A",
    "correlated in": "from A a where a.s in (select b.s from B b where b.g = a.g and b.k <> a.k)",
    "exists": "from A a where exists (from B b where b.g = a.k and b.v > a.v)",
    "not exists": "from A a where not exists (from B b join src.c c on c.k = b.g where c.g = a.g)",
    "correlated sum": "select k, g, s, (select sum(b.v) from B b where b.g = a.g)::decimal(18,2) as v, x from A a",
    "correlated count": "from A a where (select count(*) from B b where b.g = a.k) < 2",
    "lateral top": "select a.k, t.g, t.s, a.v, t.x from A a, (from B b where b.g = a.g order by b.v desc limit 1) t",
    "scalar subquery": "from A where v > (select avg(v) from B)",
    "totals": "select count(*) as k, g, 't' as s, sum(v)::decimal(18,2) as v, sum(x) as x from A group by g",
    "averages": "select count(v) as k, g, s, 1.0 as v, avg(v) + avg(k) + coalesce(avg(x), 0) as x from A group by g, s",
    "having": "select g as k, sum(k) filter (v > 4)::bigint as g, 'h' as s, 1.0 as v, 0::double as x "
    "from A group by 1 having count(*) > 1",
    "grand total": "select count(*) as k, sum(g)::bigint as g, 'all' as s, sum(v)::decimal(18,2) as v, "
    "avg(x) as x from A",
    "distinct totals": "select count(distinct v) as k, g, count(*)::text as s, sum(distinct v)::decimal(18,2) as v, "
    "sum(x) + avg(k) as x from A group by g",
    "distinct of all": "select count(distinct x) as k, count(g) as g, 'u' as s, sum(v)::decimal(18,2) as v, "
    "avg(distinct x) as x from A",
    "by a float": "select count(*) as k, min(g) as g, 'x' as s, 1.0 as v, x + 0 as x from A group by 5",
    "extremes": "select max(k) as k, g, min(s) as s, arg_max(v, s) as v, median(k) as x from A group by g",
    "by an expression": "select count(distinct s) as k, k % 40 as g, string_agg(s order by v) as s, "
    "max(v) as v, 0::double as x from A group by 2",
    "spread": "select max(k) as k, g, 'd' as s, 1.0 as v, round(stddev_pop(k), 6) as x from A group by g",
    "rollup": "select count(*) as k, g, s, max(v) as v, 0::double as x from A group by rollup (g, s)",
    "distinct": "select distinct g as k, g, s, 1.0 as v, 0::double as x from A",
    "distinct on": "select distinct on (g) k, g, s, v, x from A order by g, v desc",
    "window": "select k, g, s, (sum(v) over (partition by g order by k))::decimal(18,2) as v, x from A",
    "two windows": "select rank() over (partition by g order by v) as k, g, s, max(v) over (partition by "
    "k) as v, x from A",
    "lag": "select k, lag(k) over (partition by g // 2 order by v) as g, s, v, x from A",
    "qualify": "from A qualify row_number() over (partition by g order by v desc) = 1",
    "top": "from A order by v desc limit 30",
    "cte": "with t as (from A where k % 3 > 0) select p.k, q.g, p.s, q.v, p.x from t p join t q on p.g = q.k",
}
TABLES = ["src.a", "src.b", "src.c"]


def random_query(chance, depth, tables=TABLES):
    if depth == 0:
        return f"select k, g, s, v, x from {chance.choice(tables)}"
    template = chance.choice(list(CONSTRUCTS.values()))
    depths = {"A": depth - 1, "B": chance.randrange(depth)}
    return re.sub(r"\b[AB]\b", lambda name: f"({random_query(chance, depths[name[0]], tables)})", template)
