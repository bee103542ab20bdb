package io.tideline.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.tideline.testkit.Project;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** The model-labelled listings, read by the meta client in Hudi's Spark bundle and by Tideline. */
class SparkTimelineCasesTest {
  private final Storage storage = Storage.local();

  @TestFactory
  Stream<DynamicTest> hudiAndTidelineReadWhatEachCaseSays() throws IOException {
    Path cases = Project.ROOT.resolveSibling("shared/timeline-cases.json");
    assumeTrue(Files.exists(cases), "../shared/timeline-cases.json is absent");
    TidelineCluster cluster = new TidelineCluster(storage);
    return JsonParser.parseString(Files.readString(cases)).getAsJsonArray().asList().stream()
        .map(JsonElement::getAsJsonObject)
        .map(
            test ->
                DynamicTest.dynamicTest(test.get("name").getAsString(), () -> check(cluster, test)))
        .onClose(cluster::close);
  }

  private void check(TidelineCluster cluster, JsonObject test) throws IOException {
    String name = test.get("name").getAsString();
    String properties = test.get("properties").getAsString();
    assumeFalse(
        Project.HUDI_VERSION.startsWith("0.") && properties.contains("layout.version=2"),
        "it needs Hudi 1.x");
    Path table = Path.of(URI.create(storage.table(name)));
    put(table.resolve(".hoodie/hoodie.properties"), properties);
    for (JsonElement file : test.getAsJsonArray("files")) {
      put(table.resolve(file.getAsString()), "");
    }
    List<String> hudi = SparkDriver.timeline(table.toString(), storage.stock());
    assertEquals(TidelineCluster.linesOf(test), hudi, name + ": the case, and Hudi");
    assertEquals(
        hudi,
        SparkDriver.timeline(table.toString(), storage.through(cluster)),
        name + ": Hudi, and Hudi with the jar");
    cluster.run("table", "add", name, table.toString());
    assertEquals(hudi, cluster.timeline(name, "fresh"), name + ": Hudi, and Tideline");
  }

  private static void put(Path file, String contents) throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, contents);
  }
}
