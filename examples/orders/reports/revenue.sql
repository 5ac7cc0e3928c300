-- keys: [customer]
select customer, count(*) as orders, sum(total) as revenue
from shop."Order"
where status = 'paid'
group by customer
