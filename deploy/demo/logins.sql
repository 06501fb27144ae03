-- Run by psql in the historian's database. plantrank may only read that one, and owns another for its results.
\getenv password PLANTRANK_PASSWORD
CREATE ROLE plantrank LOGIN PASSWORD :'password';
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO plantrank;
CREATE DATABASE plantrank OWNER plantrank;
