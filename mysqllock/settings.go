package mysqllock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// SHOW leaves out a variable that the server lacks, where SELECT would fail.
const showSettings = `SHOW VARIABLES WHERE Variable_name IN ('read_only', 'autocommit', 'innodb_flush_log_at_trx_commit',
	'log_bin', 'sync_binlog', 'binlog_format', 'wsrep_on', 'group_replication_single_primary_mode')`

func (d database) Check(ctx context.Context) error {
	settings := map[string]string{}
	err := d.query(ctx, showSettings, func(rows *sql.Rows) error {
		for rows.Next() {
			var name, value string
			if err := rows.Scan(&name, &value); err != nil {
				return err
			}
			settings[name] = value
		}
		return nil
	})
	if err != nil {
		return err
	}
	return checkSettings(settings)
}

// checkSettings refuses what a session cannot override, or not without changing the caller's connections.
func checkSettings(settings map[string]string) error {
	const forgets = "MySQL could forget a lock or repeat a token after a crash: set %s=1"
	flush, binlog := settings["innodb_flush_log_at_trx_commit"], settings["log_bin"] == "ON"
	switch {
	case settings["read_only"] != "OFF":
		return translate(errReadOnly)
	case flush != "1" && flush != "3": // 3 is MariaDB's, and also flushes with a binary log
		return fmt.Errorf(forgets, "innodb_flush_log_at_trx_commit")
	case binlog && flush != "3" && settings["sync_binlog"] != "1":
		return fmt.Errorf(forgets, "sync_binlog")
	case binlog && settings["binlog_format"] == "STATEMENT":
		return errors.New("MySQL cannot log the locks' transactions as statements: set binlog_format=ROW")
	case settings["wsrep_on"] == "ON":
		return errors.New("Galera's nodes could each grant the same lock: use a server with wsrep_on=OFF") //nolint:staticcheck // a proper noun
	case settings["group_replication_single_primary_mode"] == "OFF":
		return errors.New("several primaries could each grant the same lock: set group_replication_single_primary_mode=ON")
	case settings["autocommit"] != "ON":
		return errors.New("the locks need connections that are outside a transaction: set autocommit=1")
	}
	return nil
}
