import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A consumer with Java's default isolation level. It prints and commits each
 * record, stops after the value "last", and dies on the value "poison".
 *
 * <p>Arguments: --bootstrap-server BROKERS TOPIC GROUP
 */
public class Fragile {
  public static void main(String[] args) {
    var config = new HashMap<String, Object>(Map.of(
        "bootstrap.servers", args[1], "group.id", args[3], "enable.auto.commit", "false", "auto.offset.reset", "earliest"));
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(args[2]));
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          if (record.value().equals("poison")) {
            System.out.println("died on " + record.offset());
            return;
          }
          System.out.println("handled " + record.offset());
          consumer.commitSync(Map.of(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1)));
          if (record.value().equals("last")) {
            return;
          }
        }
      }
    }
  }
}
