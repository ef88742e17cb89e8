-- Revenue stays with the city where the customer lived at the time.
SELECT c.city, count(*) AS orders, sum(f.amount) AS revenue
FROM fact_sales f
LEFT JOIN dim_customer c ON c.version_id = f.customer_version_id
GROUP BY c.city
