from benchlog.model.profiles import Function
from benchlog.pairs.stack_samples import Samples
from benchlog.sides.commit_checkout import Files


def test_the_set_up_between_a_functions_rounds_is_no_part_of_its_samples(project):
    project.git("init")
    test = f"thread (1);test_it ({project.folder}/test_it.py:5)"
    samples = Samples(Function("test_it", "test_it.py", 5, 5), Files(project.folder), is_call=True)
    samples.add(
        f"{test};setup ({project.folder}/test_it.py:2) 90\n"
        f"{test};benchmarked_call (<benchlog>:4);work ({project.folder}/library.py:1) 10\n"
    )
    samples.add("thread (1);main (/site-packages/_pytest/main.py:9);collect (/site-packages/_pytest/python.py:3) 50\n")
    assert samples.count == 10
    assert [function.name for function in samples.profile("call", 1).functions] == ["test_it", "work"]
