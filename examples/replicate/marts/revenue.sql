-- What each customer has spent. A changed order costs only that customer's row.
-- keys: [customer]
select c.id as customer, c.name, count(*) as orders, sum(o.total)::decimal(14,2) as revenue
from shop.orders o
join shop.customers c on c.id = o.customer
group by all
