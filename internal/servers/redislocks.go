package servers

import (
	"context"
	"fmt"
	"strings"
)

// SkipLockPause tells redislock that this new server cannot have forgotten a holder, which spares a
// test or benchmark the wait of one session time. It covers the default prefix, until a restart.
func (r *Redis) SkipLockPause(ctx context.Context) error {
	const script = `return redis.call('HSET', KEYS[1], 'replid', redis.call('INFO', 'replication'):match('master_replid:(%x+)'))`
	reply, err := exchange(ctx, r.Addr(), `EVAL "`+script+`" 1 {holdfast}:state`+"\r\nQUIT\r\n")
	if err == nil && !strings.HasPrefix(reply, ":") {
		return fmt.Errorf("redis answers %q", reply)
	}
	return err
}
