package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var sqliteDialect = dialect{
	position:       "instr",
	lookup:         "CROSS JOIN",
	matchKey:       [2]string{"%s = %s", "%s = %s"},
	feedEnd:        "(" + selectFeedEnd + ")",
	slice:          "substr(t.entries, r.first_byte, r.bytes)",
	byCustomer:     " INDEXED BY holdfast_orders_by_customer",
	remove:         "DELETE FROM %[1]s WHERE (%[3]s) IN (SELECT %[3]s FROM ?)",
	bytes:          "CAST(%s AS BLOB)",
	entriesContain: "instr(t.entries, CAST(? AS BLOB)) > 0",
	update:         "UPDATE %s AS t SET %s FROM ? WHERE %s",
	parameter:      questionMark,
	relation: func(t *sqlText, r relation) {
		columns := r.list(", ", func(i int, c column) string { return "value ->> " + strconv.Itoa(i) + " AS " + c.name })
		t.WriteString("(SELECT " + columns + " FROM jsonb_each(" + t.parameter(r.json()) + ")) AS r")
	},
}

const (
	sqliteReader = "?_pragma=busy_timeout(2000)&_pragma=query_only(1)&_pragma=cache_size(-512)"
	// In WAL mode, only FULL syncs each commit; on macOS, only with fullfsync.
	sqliteWriter = "?_txlock=immediate&_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)" +
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=cache_size(-6144)" +
		"&_pragma=wal_autocheckpoint(8192)&_pragma=journal_size_limit(67108864)&_pragma=temp_store(MEMORY)"
)

func openSQLite(ctx context.Context, rawURL string, log *slog.Logger) (database, error) {
	path, err := sqlitePath(rawURL)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	// The lock also covers the switch to WAL, which does not wait for a busy database.
	lock := flock.New(path + "-migration")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()

	file := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	writers, err := sqlite.NewConnector(file + sqliteWriter)
	if err != nil {
		return nil, err
	}
	readers, err := sqlite.NewConnector(file + sqliteReader)
	if err != nil {
		return nil, err
	}
	db := sqlDB{readers: newPool(readers, &sqliteDialect, maxReaders), writers: newPool(writers, &sqliteDialect, 1), isConflict: isSQLiteConflict}
	if err := migrate(ctx, db.writers.DB, goose.DialectSQLite3, "sqlite", log); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.close())
	}
	return db, nil
}

func sqlitePath(rawURL string) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host != "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || len(u.Path) < 2 {
		return "", errors.New("an SQLite URL is sqlite:///absolute/path, with three slashes and no options")
	}
	if path := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(path) != "" {
		return filepath.Clean(path), nil // sqlite:///C:/stock.db
	}
	return filepath.Clean(u.Path), nil
}

func isSQLiteConflict(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || failure.Code() == sqlite3.SQLITE_CONSTRAINT_CHECK)
}
