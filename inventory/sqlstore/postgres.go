package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast-go/holdfast/internal/pgurl"
	"github.com/holdfast-go/holdfast/inventory/storage"
)

var postgresDialect = dialect{
	status: `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
		pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean`,
	position: "strpos",
	lookup:   "CROSS JOIN",
	// A plan made while a table is small outlives its growth. Only an index lookup can serve these forms.
	matchKey:       [2]string{"%s = ANY (ARRAY[%s])", "%[1]s BETWEEN %[2]s AND %[2]s"},
	remove:         "DELETE FROM %[1]s t USING ? WHERE %[2]s",
	feedEnd:        "(SELECT seq FROM w0)", // the parts of one statement do not see each other's changes to tables
	bytes:          "convert_to(%s, 'UTF8')",
	slice:          "substr(t.entries, r.first_byte::int, r.bytes::int)",
	entriesContain: "position(convert_to(?, 'UTF8') IN t.entries) > 0",
	skipLocked:     " FOR NO KEY UPDATE OF t SKIP LOCKED",
	update:         "UPDATE %s t SET %s FROM ? WHERE %s",
	parameter:      func(n int) string { return "$" + strconv.Itoa(n) },
	relation: func(t *sqlText, r relation) {
		arrays := r.list(", ", func(_ int, c column) string {
			if c.texts != nil {
				return t.parameter(c.texts) + "::text[]"
			}
			return t.parameter(c.numbers) + "::bigint[]"
		})
		t.WriteString("unnest(" + arrays + ") AS r (" + r.names() + ")")
	},
}

// The settings last for one transaction, so that they neither need nor leak through a pooler's session.
const (
	planSettings = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`
	readSettings  = planSettings + `, set_config('idle_in_transaction_session_timeout', '2s', true)`
	writeSettings = planSettings + `, set_config('lock_timeout', '250ms', true), set_config('statement_timeout', '5s', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`
)

// postgres sends each read and each write as one round trip.
type postgres struct {
	// pgx leaves with a connection the buffers of its last large statement, so few connections write.
	readers, writers *pgxpool.Pool
	// schema holds the tables. It is quoted.
	schema string
}

func openPostgres(ctx context.Context, url string, log *slog.Logger) (database, error) {
	settings, err := pgurl.Parse(url, pgurl.Defaults{})
	if err != nil {
		return nil, err
	}
	config, conn := settings.Pool, settings.Pool.ConnConfig
	config.MaxConns, conn.ConnectTimeout = maxReaders, cmp.Or(conn.ConnectTimeout, connectTimeout)
	found, err := setUpPostgres(ctx, conn.Copy(), log)
	if err != nil {
		return nil, pgurl.Explain(err)
	}
	// A named statement saves planning each call, but a pooler may lose it between transactions.
	if found.pooled && conn.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	writing := config.Copy()
	writing.MaxConns = maxWriters
	readers, readersErr := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	writers, writersErr := pgxpool.NewWithConfig(context.WithoutCancel(ctx), writing)
	return postgres{readers, writers, found.schema}, cmp.Or(readersErr, writersErr)
}

// qualified names the schema of each table and function, so that no later change to what
// search_path leads to can swap them. Users' text is never in the SQL.
func (p postgres) qualified(text *sqlText) string {
	return strings.ReplaceAll(text.String(), " holdfast_", " "+p.schema+".holdfast_")
}

func (p postgres) read(ctx context.Context, queries ...query) error {
	return p.query(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", queries...)
}

func (p postgres) probe(ctx context.Context, q query) error {
	return p.query(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", q)
}

func (p postgres) query(ctx context.Context, begin string, queries ...query) error {
	var pipeline pgx.Batch
	pipeline.Queue(begin)
	pipeline.Queue(readSettings)
	for _, q := range queries {
		text := postgresDialect.render(q.statement)
		pipeline.Queue(p.qualified(text), text.args...).Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := q.row(rows.Scan); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	}
	pipeline.Queue("COMMIT")
	return p.readers.SendBatch(ctx, &pipeline).Close()
}

// write makes one statement of them all, which commits by itself. The server locks no row until it
// has all but the pipeline's last five bytes, so a client that freezes does not hold others up.
// The parts run as their counts are asked for, so the first runs first.
func (p postgres) write(ctx context.Context, statements ...statement) error {
	text := &sqlText{dialect: &postgresDialect}
	parts, mismatches := "WITH ", []string{"false"}
	for i, s := range statements {
		name := "w" + strconv.Itoa(i)
		text.WriteString(parts + name + " AS (")
		text.add(s)
		if s.rows > 0 {
			text.WriteString(" RETURNING " + cmp.Or(s.returning, "1"))
			mismatches = append(mismatches, "(SELECT count(*) FROM "+name+") <> "+text.parameter(int64(s.rows)))
		}
		text.WriteString(")")
		parts = ", "
	}
	text.WriteString(" SELECT CASE WHEN " + strings.Join(mismatches, " OR ") + " THEN holdfast_conflict() END")

	var pipeline pgx.Batch
	pipeline.Queue(writeSettings)
	pipeline.Queue(p.qualified(text), text.args...)
	err := p.writers.SendBatch(ctx, &pipeline).Close()
	switch failure, answered := errors.AsType[*pgconn.PgError](err); {
	case answered && slices.Contains(postgresConflicts, failure.Code):
		return fmt.Errorf("%w: %w", storage.ErrConflict, err)
	case answered && failure.Code == readOnlyTransaction:
		return fmt.Errorf("%w: %w", errReadOnly, err)
	}
	return err
}

const readOnlyTransaction = "25006"

// postgresConflicts are unique_violation, check_violation, serialization_failure, deadlock_detected and lock_not_available.
var postgresConflicts = []string{"23505", "23514", "40001", "40P01", "55P03"}

func (p postgres) exec(ctx context.Context, sql string) error {
	_, err := p.writers.Exec(ctx, p.qualified(postgresDialect.render(sqlOf(sql))))
	return err
}

func (p postgres) reconnect() {
	p.readers.Reset()
	p.writers.Reset()
}

func (p postgres) close() error {
	p.readers.Close()
	p.writers.Close()
	return nil
}
