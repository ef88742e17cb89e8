import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Sends a connector's events to Kafka, and prints the key and value of each once Kafka has it. The arguments
 * are settings, as NAME=VALUE. Without relay.commits=true it saves no offsets, so the next one starts
 * where it did.
 */
public final class Relay implements DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> {
  private static final int PARTITIONS = 3;

  private final Admin admin;
  private final KafkaProducer<String, String> producer;
  private final boolean commits;
  private final Set<String> topics = new HashSet<>();

  private Relay(Properties settings) {
    Map<String, Object> kafka = Map.of("bootstrap.servers", settings.getProperty("relay.broker"));
    admin = Admin.create(kafka);
    // With more requests in flight, a new partition may take the second batch first.
    var inOrder = new HashMap<>(kafka);
    inOrder.put("max.in.flight.requests.per.connection", 1);
    producer = new KafkaProducer<>(inOrder, new StringSerializer(), new StringSerializer());
    commits = Boolean.parseBoolean(settings.getProperty("relay.commits"));
  }

  private void create(String topic) throws InterruptedException, ExecutionException {
    int partitions = topic.endsWith(".transaction") ? 1 : PARTITIONS;
    try {
      admin.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all().get();
    } catch (ExecutionException error) {
      if (!(error.getCause() instanceof TopicExistsException)) {
        throw error;
      }
    }
  }

  @Override
  public void handleBatch(
      List<ChangeEvent<String, String>> batch,
      DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> committer)
      throws InterruptedException {
    try {
      var sent = new ArrayList<Future<?>>();
      for (var event : batch) {
        if (topics.add(event.destination())) {
          create(event.destination());
        }
        sent.add(producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value())));
      }
      for (var receipt : sent) {
        receipt.get();
      }
    } catch (ExecutionException error) {
      throw new IllegalStateException(error);
    }
    if (commits) {
      for (var event : batch) {
        committer.markProcessed(event);
      }
      committer.markBatchFinished();
    }
    for (var event : batch) {
      System.out.println("sent " + event.key() + "\t" + event.value());
    }
  }

  /** Deletes a topic's messages, as retention does. The arguments are the broker and the topic. */
  public static final class Expire {
    public static void main(String[] arguments) throws InterruptedException, ExecutionException {
      try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
        for (int number = 0; number < PARTITIONS; number++) {
          var partition = new TopicPartition(arguments[1], number);
          admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(-1))).all().get();
        }
      }
    }
  }

  public static void main(String[] arguments) {
    var settings = new Properties();
    for (String argument : arguments) {
      String[] pair = argument.split("=", 2);
      settings.setProperty(pair[0], pair[1]);
    }
    DebeziumEngine.create(Json.class)
        .using(settings)
        .notifying(new Relay(settings))
        .using(
            (success, message, error) -> {
              System.err.println("The engine stopped: " + message);
              Runtime.getRuntime().halt(1);
            })
        .build()
        .run();
  }
}
