package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/pressly/goose/v3"

	"github.com/holdfast-go/holdfast/internal/mysqlurl"
	"github.com/holdfast-go/holdfast/inventory"
)

// Left to itself, MySQL scans a small table, and so waits for rows that the statement does not name.
const forcePrimaryKey = " FORCE INDEX (PRIMARY)"

var mysqlDialect = dialect{
	// read_only is a word from MariaDB 12 on, and a number elsewhere.
	status: `SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
		CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only`,
	position:       "INSTR",
	lookup:         "STRAIGHT_JOIN",
	byKey:          forcePrimaryKey,
	matchKey:       [2]string{"%s = %s", "%s = %s"},
	feedEnd:        "(" + selectFeedEnd + ")",
	slice:          "substr(t.entries, r.first_byte, r.bytes)",
	byCustomer:     " FORCE INDEX (holdfast_orders_by_customer)",
	remove:         "DELETE t FROM ? STRAIGHT_JOIN %[1]s t" + forcePrimaryKey + " WHERE %[2]s",
	bytes:          "%s",
	entriesContain: "INSTR(t.entries, CAST(? AS BINARY)) > 0",
	skipLocked:     " FOR UPDATE SKIP LOCKED",
	update:         "UPDATE ? STRAIGHT_JOIN %s t" + forcePrimaryKey + " SET %s WHERE %s",
	qualifier:      "t.",
	parameter:      questionMark,
	relation: func(t *sqlText, r relation) {
		columns := r.list(", ", func(i int, c column) string { return fmt.Sprintf("%s %s PATH '$[%d]'", c.name, mysqlType(c), i) })
		t.WriteString("JSON_TABLE(" + t.parameter(r.json()) + ", '$[*]' COLUMNS (" + columns + ")) AS r")
	},
}

// mysqlType makes texts bytes, like the keys that they are compared with. MySQL 8.0.19 can find
// characters and their bytes unequal beyond ASCII.
func mysqlType(c column) string {
	switch {
	case c.texts == nil:
		return "BIGINT"
	case slices.ContainsFunc(c.texts, func(s string) bool { return len(s) > inventory.MaxNameBytes }):
		return "MEDIUMBLOB"
	}
	return "VARBINARY(255)"
}

var (
	// mysqlSession overrides the server's defaults that would refuse a statement, change its meaning,
	// cut its result short, or keep a transaction open after its commit.
	mysqlSession = map[string]string{
		"sql_mode": "'STRICT_ALL_TABLES'", "sql_safe_updates": "0", "sql_big_selects": "1",
		"sql_select_limit": "18446744073709551615", "completion_type": "'NO_CHAIN'",
	}
	// A write takes several round trips here. If its client freezes between them, the server drops the
	// connection, and so its row locks, after these times. Idle writers leave before that.
	mysqlWriterSession = map[string]string{"wait_timeout": "3", "net_read_timeout": "3", "innodb_lock_wait_timeout": "1"}
)

func openMySQL(ctx context.Context, url string, log *slog.Logger) (database, error) {
	settings, err := mysqlurl.Parse(url, mysqlurl.Defaults{Logger: log})
	if err != nil {
		return nil, err
	}
	config := settings.Config
	config.Timeout, config.ClientFoundRows = cmp.Or(config.Timeout, connectTimeout), true
	maps.Copy(config.Params, mysqlSession)
	migrator, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	if err := setUpMySQL(ctx, sql.OpenDB(migrator), settings.AssumeDurable, log); err != nil {
		return nil, err
	}
	// No context bounds a commit.
	config.ReadTimeout, config.WriteTimeout = cmp.Or(config.ReadTimeout, connectTimeout), cmp.Or(config.WriteTimeout, connectTimeout)
	readers, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	maps.Copy(config.Params, mysqlWriterSession)
	writers, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sqlDB{
		readers: newPool(repeatableRead{readers}, &mysqlDialect, maxReaders),
		writers: newPool(writers, &mysqlDialect, maxWriters), isConflict: isMySQLConflict,
	}
	db.writers.SetConnMaxIdleTime(time.Second)
	return db, nil
}

// repeatableRead sets the isolation once for each connection, which saves each read a round trip. It
// cannot be among the Params, because MySQL and MariaDB name the variable differently.
type repeatableRead struct{ driver.Connector }

func (c repeatableRead) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func setUpMySQL(ctx context.Context, db *sql.DB, assumeDurable bool, log *slog.Logger) error {
	defer db.Close()
	connectCtx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	variables, err := mysqlurl.ReadVariables(connectCtx, db)
	if err != nil {
		return err
	}
	if err := variables.Check(assumeDurable); err != nil {
		return err
	}
	lock, err := db.Conn(connectCtx)
	if err != nil {
		return err
	}
	defer lock.Close() // db.Close then ends its session, which unlocks
	var locked bool
	if err := lock.QueryRowContext(ctx, "SELECT GET_LOCK('holdfast_stock', 600)").Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return errors.New("another process has been migrating it for ten minutes")
	}
	return migrate(ctx, db, goose.DialectMySQL, "mysql", log)
}

// mysqlConflicts are ER_CHECKREAD, ER_DUP_ENTRY, ER_LOCK_WAIT_TIMEOUT, ER_LOCK_DEADLOCK, and a failed
// CHECK in MySQL and in MariaDB.
var mysqlConflicts = []uint16{1020, 1062, 1205, 1213, 3819, 4025}

func isMySQLConflict(err error) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(mysqlConflicts, failure.Number)
}
