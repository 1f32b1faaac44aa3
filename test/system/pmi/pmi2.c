/* A client of Slurm's libpmi2, which checks each answer and prints the process mapping. */
#include <err.h>
#include <slurm/pmi2.h>
#include <stdio.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : errx(90, "line %d: %s", __LINE__, #condition))
#define OK(call) REQUIRE((call) == PMI2_SUCCESS)

static int rank, size;

static void exchange(const char *job, int round)
{
    char key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], wanted[PMI2_MAX_VALLEN];
    int length;
    snprintf(key, sizeof key, "key-%d-%d", round, rank);
    snprintf(value, sizeof value, "a=b; c;;%d;", rank);
    OK(PMI2_KVS_Put(key, value));
    OK(PMI2_KVS_Fence());
    for (int owner = 0; owner < size; owner++) {
        snprintf(key, sizeof key, "key-%d-%d", round, owner);
        snprintf(wanted, sizeof wanted, "a=b; c;;%d;", owner);
        OK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length));
        REQUIRE(length == (int)strlen(wanted) && strncmp(value, wanted, length) == 0);
    }
    REQUIRE(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", value, sizeof value, &length) !=
            PMI2_SUCCESS);
}

/* The test puts rank r and rank r + size / 2 on one host. */
static void share_on_host(void)
{
    char value[PMI2_MAX_VALLEN], wanted[PMI2_MAX_VALLEN];
    int found;
    snprintf(wanted, sizeof wanted, "%d", rank % (size / 2));
    if (rank >= size / 2)
        OK(PMI2_Info_PutNodeAttr("first", wanted));
    OK(PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 1));
    REQUIRE(found && strcmp(value, wanted) == 0);
}

static void use_names(void)
{
    char port[PMI2_MAX_VALLEN];
    if (rank == 0)
        OK(PMI2_Nameserv_publish("service", NULL, "harbour"));
    OK(PMI2_KVS_Fence());
    OK(PMI2_Nameserv_lookup("service", NULL, port, sizeof port));
    REQUIRE(strcmp(port, "harbour") == 0);
    REQUIRE(PMI2_Nameserv_publish("service", NULL, "other") != PMI2_SUCCESS);
    OK(PMI2_KVS_Fence());
}

int main(int argc, char **argv)
{
    char job[PMI2_MAX_VALLEN], mapping[PMI2_MAX_VALLEN];
    int spawned, appnum, found;
    OK(PMI2_Init(&spawned, &size, &rank, &appnum));
    if (argc > 1 && strcmp(argv[1], "wait") == 0) {
        if (rank == 0 && PMI2_Info_GetNodeAttr("first", job, sizeof job, &found, 1) == PMI2_SUCCESS)
            puts(found ? "found" : "not found");
        return PMI2_Finalize();
    }
    if (argc > 1 && rank == 1)
        PMI2_Abort(1, argv[1]);
    OK(PMI2_Job_GetId(job, sizeof job));
    for (int round = 0; round < 3; round++)
        exchange(job, round);
    share_on_host();
    use_names();
    OK(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));
    if (rank == 0 && found)
        printf("%d %s\n", size, mapping);
    return PMI2_Finalize();
}
