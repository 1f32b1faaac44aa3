/* An MPI program that checks its own results. Its argument chooses what it does. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static void require(int condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "rank %d: %s is wrong\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 90);
}

static int variable(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static void sum(void)
{
    MPI_Comm host;
    int total, local_size;
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_size);
    MPI_Comm_free(&host);
    require(rank == variable("BUGLE_RANK"), "the rank");
    require(local_size == variable("BUGLE_LOCAL_SIZE"), "the number of ranks on this host");
    if (rank == 0)
        printf("size %d sum %d\n", size, total);
}

static void names(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0)
        MPI_Publish_name("service", MPI_INFO_NULL, "harbour");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Lookup_name("service", MPI_INFO_NULL, port);
    require(strcmp(port, "harbour") == 0, "the port");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && MPI_Unpublish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS)
        puts("found and withdrawn");
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "sum") == 0)
        sum();
    else if (strcmp(argv[1], "names") == 0)
        names();
    else if (rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
