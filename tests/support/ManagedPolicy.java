import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Stands in for a managed service's limits on topic settings. A topic's name chooses the service. */
public class ManagedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    static final Map<String, Long> CONFLUENT_MINIMUMS =
        Map.of("segment.bytes", 52_428_800L, "segment.ms", 14_400_000L, "max.compaction.lag.ms", 21_600_000L);
    static final Set<String> SERVERLESS_KEYS =
        Set.of("cleanup.policy", "compression.type", "max.message.bytes", "retention.bytes", "retention.ms");

    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        check(request.resource().name(), request.configs());
    }

    static void check(String topic, Map<String, String> configs) {
        configs.forEach((key, value) -> {
            Long minimum = CONFLUENT_MINIMUMS.get(key);
            if (topic.startsWith("confluent") && minimum != null && Long.parseLong(value) < minimum
                    || topic.startsWith("serverless") && !SERVERLESS_KEYS.contains(key)
                    || topic.startsWith("uncompacted") && key.equals("cleanup.policy")) {
                throw new PolicyViolationException(key + " may not be " + value);
            }
        });
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
