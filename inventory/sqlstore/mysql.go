package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"

	"github.com/holdfast-go/holdfast/internal/mysqlurl"
	"github.com/holdfast-go/holdfast/internal/urlopt"
	"github.com/holdfast-go/holdfast/inventory"
)

var mysqlDialect = dialect{
	clock:      "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
	position:   "INSTR",
	lookup:     "STRAIGHT_JOIN",
	matchKey:   "t.%s = r.%s",
	skipLocked: " FOR UPDATE SKIP LOCKED",
	update:     "UPDATE ? STRAIGHT_JOIN %s t SET %s WHERE %s",
	qualifier:  "t.",
	parameter:  questionMark,
	relation: func(t *sqlText, r relation) {
		columns := r.list(", ", func(i int, c column) string { return fmt.Sprintf("%s %s PATH '$[%d]'", c.name, mysqlType(c), i) })
		t.WriteString("JSON_TABLE(" + t.parameter(r.json()) + ", '$[*]' COLUMNS (" + columns + ")) AS r")
	},
}

func mysqlType(c column) string {
	switch {
	case c.texts == nil:
		return "BIGINT"
	case slices.ContainsFunc(c.texts, func(s string) bool { return len(s) > inventory.MaxNameBytes }):
		return "MEDIUMTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	}
	return "VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
}

func openMySQL(ctx context.Context, url string, log *slog.Logger) (database, error) {
	config, err := mysqlConfig(url)
	if err != nil {
		return nil, err
	}
	config.Logger = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	migrator, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	if err := setUpMySQL(ctx, sql.OpenDB(migrator), log); err != nil {
		return nil, err
	}
	config.ReadTimeout, config.WriteTimeout = connectTimeout, connectTimeout // no context bounds a commit
	readers, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	// A write takes several flights here. If its client freezes between them, the server drops the
	// connection, and so its row locks, after these times. Idle writers leave before that.
	config.Params = map[string]string{
		"wait_timeout": "3", "net_read_timeout": "3", "innodb_lock_wait_timeout": "1", "sql_mode": "'STRICT_ALL_TABLES'",
	}
	writers, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sqlDB{readers: newPool(readers, &mysqlDialect, maxConnections), writers: newPool(writers, &mysqlDialect, 2), isConflict: isMySQLConflict}
	db.writers.SetConnMaxIdleTime(time.Second)
	return db, nil
}

func mysqlConfig(url string) (*mysql.Config, error) {
	u, err := urlopt.Parse(url, "mysql")
	if err != nil {
		return nil, err
	}
	config, err := mysqlurl.Config(u, nil)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.ClientFoundRows = connectTimeout, true
	return config, config.Apply(mysql.Charset("utf8mb4", ""))
}

func setUpMySQL(ctx context.Context, db *sql.DB, log *slog.Logger) error {
	defer db.Close()
	connectCtx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	lock, err := db.Conn(connectCtx)
	if err != nil {
		return err
	}
	defer lock.Close() // db.Close then ends its session, which unlocks
	var flush, locked int
	err = lock.QueryRowContext(ctx, "SELECT @@innodb_flush_log_at_trx_commit, GET_LOCK('holdfast_stock', 600)").Scan(&flush, &locked)
	if err != nil {
		return err
	}
	if locked != 1 {
		return errors.New("another process has been migrating it for ten minutes")
	}
	warnIfVolatile(log, flush == 1 || flush == 3, "innodb_flush_log_at_trx_commit=1")
	return migrate(ctx, db, goose.DialectMySQL, "mysql", log)
}

// mysqlConflicts are ER_CHECKREAD, ER_DUP_ENTRY, ER_LOCK_WAIT_TIMEOUT, ER_LOCK_DEADLOCK, and a failed
// CHECK in MySQL and in MariaDB.
var mysqlConflicts = []uint16{1020, 1062, 1205, 1213, 3819, 4025}

func isMySQLConflict(err error) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(mysqlConflicts, failure.Number)
}
