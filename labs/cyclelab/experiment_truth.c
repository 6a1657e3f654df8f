/* Adds up the threads' ledgers and writes them: in all, by arm, by slice, and by both. */
#include <inttypes.h>

#include "experiment.h"

enum {
    ANY = -1
};

static const char *const cost_names[COSTS] = {"requests",        "slow_requests", "cpu_ns",
                                              "wait_ns",         "sleep_ns",      "touched_bytes",
                                              "allocated_bytes", "sent_bytes",    "received_bytes"};
static const char *const kernel_names[KERNELS] = {"json_parse", "db_query", "rank_by_rules",
                                                  "rank_by_model", "render_response"};

void ledger_add(struct ledger *total, const struct ledger *part)
{
    for (int arm = 0; arm < ARMS; arm++)
        for (int slice = 0; slice < SLICES; slice++)
            for (int cost = 0; cost < COSTS; cost++)
                total->costs[arm][slice][cost] += part->costs[arm][slice][cost];
    for (int kernel = 0; kernel < KERNELS; kernel++)
        total->kernel_cpu_ns[kernel] += part->kernel_cpu_ns[kernel];
}

static uint64_t sum(const struct ledger *ledger, int only_arm, int only_slice, int cost)
{
    uint64_t total = 0;
    for (int arm = 0; arm < ARMS; arm++)
        for (int slice = 0; slice < SLICES; slice++)
            if ((only_arm == ANY || only_arm == arm) && (only_slice == ANY || only_slice == slice))
                total += ledger->costs[arm][slice][cost];
    return total;
}

uint64_t ledger_total(const struct ledger *ledger, enum cost cost)
{
    return sum(ledger, ANY, ANY, (int)cost);
}

static void write_costs(FILE *output, const struct ledger *ledger, int arm, int slice)
{
    for (int cost = 0; cost < COSTS; cost++)
        fprintf(output, "%s\"%s\": %" PRIu64, cost ? ", " : "{", cost_names[cost],
                sum(ledger, arm, slice, cost));
    fputc('}', output);
}

static void write_slices(FILE *output, const struct ledger *ledger, int arm, int indent)
{
    for (int slice = 0; slice < SLICES; slice++) {
        fprintf(output, "%s\n%*s\"%s\": ", slice ? "," : "{", indent + 2, "", slice_names[slice]);
        write_costs(output, ledger, arm, slice);
    }
    fprintf(output, "\n%*s}", indent, "");
}

static void write_shares(FILE *output, const struct ledger *ledger, uint64_t process_cpu_ns)
{
    double other = 1;
    fputs("  \"cpu_share\": {", output);
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        double share = (double)ledger->kernel_cpu_ns[kernel] / (double)process_cpu_ns;
        fprintf(output, "\"%s\": %.6f, ", kernel_names[kernel], share);
        other -= share;
    }
    fprintf(output, "\"other\": %.6f},\n", other);
}

void ledger_write(FILE *output, const struct ledger *ledger, uint64_t process_cpu_ns)
{
    write_shares(output, ledger, process_cpu_ns);
    fputs("  \"in_requests\": ", output);
    write_costs(output, ledger, ANY, ANY);
    fputs(",\n  \"by_experiment\": ", output);
    for (int arm = 0; arm < ARMS; arm++) {
        fprintf(output, "%s\n    \"%s\": ", arm ? "," : "{", arm_names[arm]);
        write_costs(output, ledger, arm, ANY);
    }
    fputs("\n  },\n  \"by_slice\": ", output);
    write_slices(output, ledger, ANY, 2);
    fputs(",\n  \"by_experiment_and_slice\": ", output);
    for (int arm = 0; arm < ARMS; arm++) {
        fprintf(output, "%s\n    \"%s\": ", arm ? "," : "{", arm_names[arm]);
        write_slices(output, ledger, arm, 4);
    }
    fputs("\n  }\n", output);
}
