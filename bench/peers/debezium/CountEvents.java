import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.connect.source.SourceRecord;

/** Counts change events until the marker table changes. The arguments are settings, as NAME=VALUE. */
public final class CountEvents
    implements DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> {
  private long events;
  private long firstBatchAt;

  @Override
  public void handleBatch(
      List<ChangeEvent<SourceRecord, SourceRecord>> batch,
      DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer) {
    if (events == 0) {
      firstBatchAt = System.nanoTime();
    }
    // Commits no offsets: nothing is kept, and it would only slow the engine.
    for (var event : batch) {
      if (event.destination().endsWith(".marker")) {
        long elapsed = System.nanoTime() - firstBatchAt;
        System.out.println("{\"events\": " + events + ", \"nanoseconds\": " + elapsed + "}");
        // Keeps the engine's shutdown out of its time.
        Runtime.getRuntime().halt(0);
      }
      events++;
    }
  }

  public static void main(String[] arguments) {
    var settings = new Properties();
    for (String argument : arguments) {
      String[] pair = argument.split("=", 2);
      settings.setProperty(pair[0], pair[1]);
    }
    // Connect is the engine's own format, so no event is serialized.
    DebeziumEngine.create(Connect.class)
        .using(settings)
        .notifying(new CountEvents())
        .using(
            (success, message, error) -> {
              System.err.println("The engine stopped before the marker: " + message);
              Runtime.getRuntime().halt(1);
            })
        .build()
        .run();
  }
}
