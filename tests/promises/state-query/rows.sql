-- The rows hold each kind of cell and of escape. They are long, so that they fill two batches.
CREATE TABLE parts (id INTEGER, "the ""name""" TEXT, price REAL, note TEXT, picture BLOB);
WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 40)
INSERT INTO parts SELECT
    id,
    '3" pipe, C:\u0022' || char(10, 13, 9, 1, 8, 12, 127) || 'é' || id,
    iif(id % 2, id * 1e30, id / 4.0),
    iif(id % 3, printf('%.*c', 14000, 'x'), iif(id % 2, NULL, '')),
    x'00ff'
FROM ids;
