import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.shared.*;
import org.apache.curator.retry.*;

/**
 * Curator's side of the workloads, with the same steps and checks as the Go side. Each line of
 * input asks for a run, and is answered by a line: the workers' tallies in JSON, or an error.
 */
public class Curator {
    interface Step { void run() throws Exception; }
    interface Lock { AutoCloseable acquire(String name, boolean shared) throws Exception; }

    static final ExecutorService threads = Executors.newCachedThreadPool();
    static final Map<String, CuratorFramework> connected = new HashMap<>();
    static final AtomicLong namesUsed = new AtomicLong();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println(new Curator(new Scanner(line)).run());
            } catch (Exception e) {
                System.out.println(e.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    final String recipe, parent, path;
    final List<CuratorFramework> clients = new ArrayList<>();
    final int workers, names, limit;
    final long work, ramp, window;
    final AtomicIntegerArray inside;
    final AtomicLong owed = new AtomicLong();
    final AtomicReference<Long> closes = new AtomicReference<>();
    final List<Step> steps = new ArrayList<>(), afterwards = new ArrayList<>();

    Curator(Scanner order) throws Exception {
        recipe = order.next();
        String[] hosts = order.next().split(",");
        parent = order.next();
        path = parent + "/0";
        for (int i = 0, n = order.nextInt(); i < n; i++) {
            clients.add(connect(hosts[i % hosts.length], i));
        }
        workers = order.nextInt();
        names = order.nextInt();
        limit = order.nextInt();
        work = order.nextLong();
        ramp = order.nextLong();
        window = order.nextLong();
        inside = new AtomicIntegerArray(names);
    }

    static CuratorFramework connect(String host, int index) throws Exception {
        var client = connected.computeIfAbsent(host + " " + index, key -> {
            // The tracker would move the client off the server that it is meant to use.
            var fresh = CuratorFrameworkFactory.builder().connectString(host).ensembleTracker(false)
                .retryPolicy(new ExponentialBackoffRetry(1000, 3)).build();
            fresh.start();
            return fresh;
        });
        client.blockUntilConnected();
        return client;
    }

    String run() throws Exception {
        switch (recipe) {
            case "barrier" -> steps.add(this::barrierRound);
            case "double-barrier" -> steps.add(this::doubleBarrierRound);
            case "counter" -> counter();
            case "value" -> value();
            default -> {
                for (var client : clients) {
                    Lock lock = lock(client);
                    steps.addAll(Collections.nCopies(workers, () -> cycle(lock)));
                }
            }
        }
        long earliest = System.nanoTime() + ramp;
        owed.set(steps.size());
        List<Callable<Tally>> loops = new ArrayList<>();
        steps.forEach(step -> loops.add(() -> repeat(step, earliest)));
        var tallies = new StringJoiner(",", "[", "]");
        for (var loop : threads.invokeAll(loops)) {
            tallies.add("{\"Done\":" + loop.get().done + ",\"Latencies\":" + loop.get().latencies + "}");
        }
        for (Step step : afterwards) {
            step.run();
        }
        return tallies.toString();
    }

    record Tally(int done, List<Long> latencies) {}

    Tally repeat(Step step, long earliest) throws Exception {
        List<Long> latencies = new ArrayList<>();
        for (long start = System.nanoTime(), end; ; start = end) {
            step.run();
            end = System.nanoTime();
            if (closes.get() != null) {
                latencies.add(end - start);
                if (end > closes.get()) {
                    return new Tally(latencies.size() - 1, latencies);
                }
            } else if (owed.decrementAndGet() <= 0 && end > earliest) {
                closes.compareAndSet(null, end + window);
            }
        }
    }

    static void check(boolean right, String otherwise) {
        if (!right) {
            throw new IllegalStateException("wrong result: " + otherwise);
        }
    }

    Lock lock(CuratorFramework client) {
        return switch (recipe) {
            case "mutex" -> (name, shared) -> hold(new InterProcessMutex(client, name));
            case "rwlock" -> (name, shared) -> {
                var lock = new InterProcessReadWriteLock(client, name);
                return hold(shared ? lock.readLock() : lock.writeLock());
            };
            case "semaphore" -> (name, shared) -> new InterProcessSemaphoreV2(client, name, limit).acquire();
            case "election" -> (name, shared) -> {
                var latch = new LeaderLatch(client, name, "candidate");
                latch.start();
                latch.await();
                return latch;
            };
            default -> throw new IllegalArgumentException("no recipe " + recipe);
        };
    }

    static AutoCloseable hold(InterProcessMutex mutex) throws Exception {
        mutex.acquire();
        return mutex::release;
    }

    void cycle(Lock lock) throws Exception {
        var random = ThreadLocalRandom.current();
        if (names == 0) {
            lock.acquire(parent + "/java-" + namesUsed.incrementAndGet(), false).close();
            return;
        }
        int name = random.nextInt(names), whole = 1 << 16;
        boolean shared = recipe.equals("rwlock") && random.nextInt(5) > 0;
        int weight = shared || limit > 0 ? 1 : whole, room = limit > 0 ? limit : whole;
        try (var held = lock.acquire(parent + "/" + name, shared)) {
            boolean fits = inside.addAndGet(name, weight) <= room;
            if (work > 0) {
                LockSupport.parkNanos(work);
            } else if (random.nextInt(16) == 0) {
                Thread.yield();
            }
            inside.addAndGet(name, -weight);
            check(fits, "more holders at once than the lock allows");
        }
    }

    void barrierRound() throws Exception {
        var gate = new DistributedBarrier(clients.get(0), path);
        gate.setBarrier();
        var opening = new AtomicBoolean();
        List<Future<Boolean>> waiters = new ArrayList<>();
        clients.forEach(client -> waiters.add(threads.submit(() -> {
            new DistributedBarrier(client, path).waitOnBarrier();
            return opening.get();
        })));
        LockSupport.parkNanos(1_000_000);
        opening.set(true);
        gate.removeBarrier();
        for (var waiter : waiters) {
            check(waiter.get(), "a waiter passed a barrier that stood");
        }
    }

    void doubleBarrierRound() throws Exception {
        AtomicInteger entering = new AtomicInteger(), leaving = new AtomicInteger();
        List<Callable<Boolean>> members = new ArrayList<>();
        clients.forEach(client -> members.add(() -> {
            var barrier = new DistributedDoubleBarrier(client, path, clients.size());
            entering.incrementAndGet();
            barrier.enter();
            boolean together = entering.get() == clients.size();
            leaving.incrementAndGet();
            barrier.leave();
            return together && leaving.get() == clients.size();
        }));
        for (var member : threads.invokeAll(members)) {
            check(member.get(), "a member passed before the others came");
        }
    }

    void counter() throws Exception {
        var witness = new DistributedAtomicLong(clients.get(0), path, new RetryForever(1));
        var expected = new AtomicLong(witness.get().postValue());
        for (var client : clients) {
            var counter = new DistributedAtomicLong(client, path, new RetryForever(1));
            steps.add(() -> {
                check(counter.increment().succeeded(), "an increment gave up");
                expected.incrementAndGet();
            });
        }
        afterwards.add(() -> check(witness.get().postValue() == expected.get(), "increments were lost or repeated"));
    }

    void value() throws Exception {
        var expected = new AtomicInteger();
        for (var client : clients) {
            var count = new SharedCount(client, path, 0);
            count.start();
            expected.set(count.getCount());
            afterwards.add(count::close);
            steps.add(() -> {
                VersionedValue<Integer> seen;
                do {
                    seen = count.getVersionedValue();
                } while (!count.trySetCount(seen, seen.getValue() + 1));
                expected.incrementAndGet();
            });
        }
        afterwards.add(() -> {
            int stored = java.nio.ByteBuffer.wrap(clients.get(0).getData().forPath(path)).getInt();
            check(stored == expected.get(), "increments were lost or repeated");
        });
    }
}
