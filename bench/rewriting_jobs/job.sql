-- Inserting, indexing, grouping and joining.
create table t(id integer primary key, k integer, s text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 300000)
insert into t select i, i * 7919 % 10007, printf('row %d', i * 31 % 50021) from n;
create index by_k on t(k);
select count(*), sum(c) from (select s, count(*) c from t group by s);
select sum(a.k) from t a join t b on a.k = b.id where a.s like '%1%';
update t set s = upper(s) where k % 3 = 0;
select count(distinct s) from t;
