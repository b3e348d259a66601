// Reads a topic with Confluent's parallel-consumer, and prints its records a second and its peak resident MiB.
import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

public class ParallelConsumer {
  public static void main(String[] args) throws Exception {
    int records = Integer.parseInt(args[2]);
    int concurrency = Integer.parseInt(args[3]);
    int mostMs = Integer.parseInt(args[4]);
    Map<String, Object> config = Map.of(
        "bootstrap.servers", args[0],
        "group.id", UUID.randomUUID().toString(),
        "enable.auto.commit", false,
        "auto.offset.reset", "earliest",
        "max.poll.records", 2000);
    var options = ParallelConsumerOptions.<String, byte[]>builder()
        .consumer(new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer()))
        .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
        .maxConcurrency(concurrency)
        // Its own buffer starts at twice the concurrency and grows slowly, which would starve it in a short run.
        .messageBufferSize(Math.max(4000, 10 * concurrency))
        .build();
    var processor = ParallelStreamProcessor.createEosStreamProcessor(options);
    var startedAt = new AtomicLong();
    var left = new CountDownLatch(records);
    processor.subscribe(List.of(args[1]));
    processor.poll(context -> {
      startedAt.compareAndSet(0, System.nanoTime());
      LockSupport.parkNanos(1_000_000L * ThreadLocalRandom.current().nextInt(mostMs + 1));
      left.countDown();
    });
    left.await();
    double perSecond = 1e9 * records / (System.nanoTime() - startedAt.get());
    String peak = Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1");
    System.out.println("[" + perSecond + "," + Long.parseLong(peak) / 1024 + "]");
    System.exit(0);
  }
}
