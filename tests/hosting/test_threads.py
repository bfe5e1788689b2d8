from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController

from regkit.solvers.threads import limit_blas_threads


def get_blas_thread_counts():
    return {library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()}


def test_second_thread_can_limit_blas_while_first_is_alive():
    def get_limited_thread_counts():
        with limit_blas_threads():
            return get_blas_thread_counts()

    get_limited_thread_counts()
    default_thread_counts = get_blas_thread_counts()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_limited_thread_counts).result() <= {1}
    assert get_blas_thread_counts() == default_thread_counts
