package io.tideline.testkit;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.AbstractAppender;

/** Collects what is logged while it is open. */
public final class JobLog extends AbstractAppender implements AutoCloseable {
  private final Logger root = (Logger) LogManager.getRootLogger();
  private final List<String> lines = new CopyOnWriteArrayList<>();

  public JobLog() {
    super("job", null, null, false, null);
    start();
    root.addAppender(this);
  }

  @Override
  public void append(LogEvent event) {
    lines.add(event.getLevel() + " " + event.getMessage().getFormattedMessage());
  }

  public List<String> with(String phrase) {
    return lines.stream().filter(line -> line.contains(phrase)).toList();
  }

  @Override
  public void close() {
    root.removeAppender(this);
  }
}
