package etcdlock

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/holdfast-go/holdfast/internal/queued/storetest"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestStore(t *testing.T) {
	t.Parallel()
	client, err := clientv3.NewFromURLs(testenv.Etcd(t).Addrs())
	testenv.Check(t, err)
	defer client.Close()
	storetest.Run(t, newStore(client, &Options{Session: time.Minute}))
}
