package rivals

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast/inventory"
)

// The hashes of the Redis script: units by SKU, and items by the order's id.
const (
	StockKey  = "stock"
	OrdersKey = "orders"
)

// sellScript takes the order's id and its items in JSON, and then each SKU and its quantity.
var sellScript = redis.NewScript(`
if redis.call('HEXISTS', KEYS[2], ARGV[1]) == 1 then return 1 end
for i = 3, #ARGV, 2 do
	if tonumber(redis.call('HGET', KEYS[1], ARGV[i])) < tonumber(ARGV[i+1]) then return 0 end
end
for i = 3, #ARGV, 2 do redis.call('HINCRBY', KEYS[1], ARGV[i], -ARGV[i+1]) end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
return 1`)

func redisScript(c Config) (seller, error) {
	options, err := redis.ParseURL(c.Store)
	if err != nil {
		return nil, err
	}
	options.PoolSize = 128 // a connection for each request, so that one sync covers the most orders
	client := redis.NewClient(options)
	return func(ctx context.Context, cart inventory.Cart) error {
		args := []any{cart.ID, itemsJSON(cart)}
		for _, item := range cart.Items {
			args = append(args, item.SKU, item.Quantity)
		}
		sold, err := sellScript.Run(ctx, client, []string{StockKey, OrdersKey}, args...).Bool()
		if err == nil && !sold {
			return inventory.ErrOutOfStock
		}
		return err
	}, nil
}
