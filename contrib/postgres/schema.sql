-- Brings the current schema to the latest format. A later format adds a step at the end.
DO $migrate$
DECLARE
	stored integer := 0;
BEGIN
	-- Only at this level does a statement see what was committed while it waited for the lock.
	COMMIT;
	SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	SET LOCAL synchronous_commit = on;
	IF current_schema() IS NULL THEN
		RAISE invalid_schema_name USING MESSAGE =
			format('the search_path %s has no schema that exists and that this user may use', current_setting('search_path'));
	END IF;
	PERFORM pg_advisory_xact_lock(hashtext('rpcgen_format'), hashtext(current_schema()));

	IF EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'rpcgen_format') THEN
		SELECT version INTO STRICT stored FROM rpcgen_format;
	END IF;
	IF stored > 1 THEN
		RAISE object_not_in_prerequisite_state USING MESSAGE =
			format('schema %I has format %s, and this release of rpcgen knows only format 1', current_schema(), stored);
	END IF;

	IF stored < 1 THEN
		CREATE TABLE rpcgen_format (version integer NOT NULL);
		INSERT INTO rpcgen_format VALUES (1);
		CREATE SEQUENCE rpcgen_versions;
		-- With room left in its page, a row is rewritten there, and needs no new index entry and no vacuum.
		CREATE TABLE rpcgen_records (version bigint NOT NULL, key bytea PRIMARY KEY, value bytea NOT NULL)
			WITH (fillfactor = 75, autovacuum_vacuum_scale_factor = 0.02);

		-- Has the transaction wait for the synchronous standbys, which it does only if it has written to the log.
		-- A server shows commits that they lack, after a restart or a cancelled wait, and does not know if it has been
		-- replaced. Once they have this one, they have all that was read before it, and had not been promoted by then.
		CREATE SEQUENCE rpcgen_confirmations;
		CREATE FUNCTION rpcgen_confirm() RETURNS void LANGUAGE plpgsql AS $$
		BEGIN
			IF pg_is_in_recovery() THEN
				RAISE read_only_sql_transaction USING MESSAGE = 'the server is a standby, whose records may be stale';
			END IF;
			IF current_setting('synchronous_standby_names') <> '' THEN
				SET LOCAL synchronous_commit = on;
				SET LOCAL client_min_messages = warning; -- which is how a cancelled wait is reported
				PERFORM setval('rpcgen_confirmations', 1);
			END IF;
		END $$;

		-- The settings leave the planner only lookups, so a plan made for an empty table suits a large one.
		CREATE FUNCTION rpcgen_list(low bytea, high bytea, max_rows bigint, max_bytes bigint)
		RETURNS SETOF rpcgen_records LANGUAGE plpgsql STABLE
		SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
		AS $$
		DECLARE
			r rpcgen_records;
		BEGIN
			PERFORM rpcgen_confirm();
			FOR r IN SELECT * FROM rpcgen_records WHERE key >= low AND key < high ORDER BY key LIMIT max_rows LOOP
				RETURN NEXT r;
				max_bytes := max_bytes - length(r.key) - length(r.value);
				EXIT WHEN max_bytes <= 0;
			END LOOP;
		END $$;

		-- Makes the changes if all their conditions hold, and otherwise returns the indexes of those that do not.
		-- Conditions and actions have the values of package durable's constants.
		CREATE FUNCTION rpcgen_apply(keys bytea[], conditions bigint[], actions smallint[], payloads bytea[], made bigint)
		RETURNS integer[] LANGUAGE plpgsql
		SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
		AS $$
		DECLARE
			present CONSTANT bigint := 9223372036854775806;
			always CONSTANT bigint := 9223372036854775807;
			put CONSTANT smallint := 1;
			remove CONSTANT smallint := 2;
			indexes integer[];
		BEGIN
			WITH changes AS MATERIALIZED (
				SELECT n, key, condition, action, coalesce(value, '') AS value, place, coalesce(r.version, 0) AS version
				FROM unnest(keys, conditions, actions, payloads) WITH ORDINALITY c (key, condition, action, value, n)
				LEFT JOIN LATERAL (SELECT ctid AS place, version FROM rpcgen_records WHERE key = c.key LIMIT 1) r ON true
			), unmet AS (
				SELECT n - 1 AS n FROM changes WHERE NOT (condition IN (version, always) OR condition = present AND version > 0)
			), inserted AS (
				INSERT INTO rpcgen_records SELECT made, key, value FROM changes
				WHERE action = put AND place IS NULL AND NOT EXISTS (SELECT FROM unmet)
			), updated AS (
				UPDATE rpcgen_records r SET version = made, value = c.value FROM changes c
				WHERE action = put AND r.ctid = place AND place IS NOT NULL AND NOT EXISTS (SELECT FROM unmet)
			), deleted AS (
				DELETE FROM rpcgen_records r USING changes
				WHERE action = remove AND r.ctid = place AND place IS NOT NULL AND NOT EXISTS (SELECT FROM unmet)
			)
			SELECT array_agg(n ORDER BY n) INTO indexes FROM unmet;
			RETURN indexes;
		END $$;

		-- It ends its own transaction, so the server never waits for the client while it holds the lock.
		CREATE PROCEDURE rpcgen_commit(keys bytea[], conditions bigint[], actions smallint[], payloads bytea[],
			INOUT made bigint DEFAULT 0, INOUT unmet integer[] DEFAULT NULL)
		LANGUAGE plpgsql AS $$
		BEGIN
			COMMIT;
			SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
			-- Checks alone need no lock, because one statement reads them all.
			IF 0 < ANY (actions) THEN
				SET LOCAL synchronous_commit = on;
				PERFORM pg_advisory_xact_lock(hashtext('rpcgen_records'), 'rpcgen_records'::regclass::integer);
				-- setval always writes to the log, so the version outlasts a crash even if no row changes.
				-- The time keeps a server that has lost commits from using their versions again.
				made := setval('rpcgen_versions', greatest(nextval('rpcgen_versions'), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint));
			END IF;
			unmet := rpcgen_apply(keys, conditions, actions, payloads, made);
			IF unmet IS NOT NULL THEN
				made := 0;
				ROLLBACK;
			END IF;
			PERFORM rpcgen_confirm();
			COMMIT;
		END $$;
	END IF;
	COMMIT;
END $migrate$
