#include "libclient/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/request.h"

/* umask() can only be read by changing it, which other threads would notice. */
static uint32_t own_umask(void)
{
    static const char label[] = "Umask:";
    FILE *status = fopen("/proc/self/status", "re");
    uint32_t mask = S_IRWXG | S_IRWXO;
    char line[128];
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0) {
            mask = (uint32_t)strtoul(line + strlen(label), NULL, 8);
            break;
        }
    if (status)
        fclose(status);
    return mask;
}

int program_inherit(struct program *program, struct surroundings *surroundings)
{
    struct rlimit limit;
    if (!getcwd(surroundings->directory, sizeof surroundings->directory))
        return fail(BUGLE_ESYSTEM, "cannot tell the current directory: %m");
    gethostname(surroundings->host, sizeof surroundings->host);
    getrlimit(RLIMIT_NOFILE, &limit);
    program->environment = (const char *const *)environ;
    program->directory = surroundings->directory;
    program->owner_host = surroundings->host;
    program->descriptor_limit = limit.rlim_cur;
    program->umask = own_umask();
    return 0;
}

void write_program(struct writer *writer, const struct program *program)
{
    write_strings(writer, program->arguments);
    write_strings(writer, program->environment);
    write_string(writer, program->directory);
    write_string(writer, program->owner_host);
    write_u32(writer, program->flags);
    write_u32(writer, program->umask);
    write_u64(writer, program->descriptor_limit);
}

void read_program(struct reader *reader, struct program *program)
{
    program->arguments = read_strings(reader);
    program->environment = read_strings(reader);
    program->directory = read_string(reader);
    program->owner_host = read_string(reader);
    program->flags = read_u32(reader);
    program->umask = read_u32(reader);
    program->descriptor_limit = read_u64(reader);
    reader->failed |= !program->arguments || !program->arguments[0];
}

void program_clear(struct program *program)
{
    free((void *)program->arguments);
    free((void *)program->environment);
    *program = (struct program){0};
}

static int submit(bugle_t *b, const struct job_spec *spec, uint32_t *job)
{
    struct writer body = {0}, result = {0};
    int error = spec->name ? request_check_key(spec->name, "job name") : 0;
    if (error)
        return error;
    write_string(&body, spec->name ? spec->name : "");
    write_u32(&body, spec->flags);
    write_u32(&body, spec->size);
    write_u32(&body, (uint32_t)spec->hosts->count);
    for (size_t i = 0; i < spec->hosts->count; i++) {
        write_string(&body, spec->hosts->hosts[i].name);
        write_u32(&body, spec->hosts->hosts[i].slots);
    }
    error = request_call(b, ROOT_DAEMON, REQUEST_SUBMIT, &body, REQUEST_TIMEOUT_MS, &result);
    struct reader reply = reader_of(result.bytes, result.length);
    *job = read_u32(&reply);
    writer_free(&result);
    return error;
}

int launch_job(bugle_t *b, const struct job_spec *spec, uint32_t *job)
{
    struct writer program = {0};
    write_program(&program, &spec->program);
    int error = program.failed ? fail_plainly(BUGLE_ENOMEM) : submit(b, spec, job);
    if (!error)
        error = bugle_rml_send(b, all_ranks(*job | SHEPHERD_BIT), TAG_PROGRAM,
                               &(struct iovec){program.bytes, program.length}, 1, -1);
    writer_free(&program);
    /* If every shepherd has ended already, the job's outcome says why. */
    return error == BUGLE_EPEERLOST ? 0 : error;
}

int launch_signal(bugle_t *b, bugle_name_t target, int signal)
{
    struct writer body = {0};
    write_name(&body, target);
    write_int(&body, signal);
    return request_call(b, ROOT_DAEMON, REQUEST_SIGNAL, &body, REQUEST_TIMEOUT_MS, NULL);
}

int launch_wait(bugle_t *b, uint32_t job, int timeout_ms, struct outcome *outcome)
{
    struct writer body = {0}, result = {0};
    write_u32(&body, job);
    write_u32(&body, timeout_ms != 0);
    int error = request_call(b, ROOT_DAEMON, REQUEST_WAIT, &body,
                             timeout_ms ? timeout_ms : REQUEST_TIMEOUT_MS, &result);
    struct reader failure = reader_of(result.bytes, result.length);
    outcome->is_own = read_u32(&failure);
    outcome->wait_status = read_int(&failure);
    const char *host = read_string(&failure), *text = read_string(&failure);
    snprintf(outcome->text, sizeof outcome->text, "%s%s%s", host, *host ? ": " : "", text);
    writer_free(&result);
    return error;
}
